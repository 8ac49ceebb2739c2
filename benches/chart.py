"""Draws speed.svg and roofline.svg from one GPU's results: `chart.py RESULTS.json FOLDER`."""

import argparse
from pathlib import Path

from charts import roofline, speed
from records import load


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    try:
        results = load(arguments.results)
        for name, chart in {"speed": speed.draw(results), "roofline": roofline.draw(results)}.items():
            (arguments.folder / f"{name}.svg").write_text(chart, encoding="utf-8")
    except (OSError, ValueError, KeyError, TypeError, ZeroDivisionError) as error:
        parser.exit(1, f"cannot draw {arguments.results}: {type(error).__name__}: {error}\n")


if __name__ == "__main__":
    main()
