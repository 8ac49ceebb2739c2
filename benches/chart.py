"""Draws the README's chart, speed over the fastest peer by case: `chart.py RESULTS.json CHART.svg`."""

import argparse
import json
import math
from html import escape
from pathlib import Path
from typing import NamedTuple

WIDTH, LEFT, RIGHT, TOP, ROW = 760, 200, 130, 44, 20
# One grey for all text and rules reads on light and dark pages alike.
INK, AHEAD, BEHIND = "#7d8590", "#2f81f7", "#d18616"


class Bar(NamedTuple):
    case: str
    peer: str
    speed: float


def read(path: Path) -> tuple[str, list[Bar]]:
    """The device, and a bar for each case that has a peer."""
    results = json.loads(path.read_text(encoding="utf-8"))
    bars = []
    for row in results["rows"]:
        if row["peers"]:
            peer = min(row["peers"], key=row["peers"].get)
            bars.append(Bar(row["case"], peer, row["peers"][peer] / row["dsl_us"]))
    if not bars:
        raise ValueError("no row has a peer")
    return results["device"], bars


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def draw(device: str, bars: list[Bar]) -> str:
    limit = math.ceil(max(bar.speed for bar in bars))
    unit, bottom = (WIDTH - LEFT - RIGHT) / limit, TOP + ROW * len(bars)
    title = f"Speed over the fastest peer, {device}"
    parts = [f"<title>{escape(title)}</title>", text(LEFT, 22, title, 'font-size="15" font-weight="600"')]
    for index, bar in enumerate(bars):
        y, length, colour = TOP + ROW * index, unit * bar.speed, AHEAD if round(bar.speed, 2) >= 1 else BEHIND
        parts.append(text(LEFT - 8, y + 14, bar.case, 'text-anchor="end"'))
        parts.append(f'<rect x="{LEFT}" y="{y + 3}" width="{length:.1f}" height="{ROW - 6}" rx="2" fill="{colour}"/>')
        parts.append(text(LEFT + max(length, unit) + 6, y + 14, f"{bar.speed:.2f}x {bar.peer}"))
    parts.append(f'<path d="M{LEFT + unit:.1f} {TOP - 4}V{bottom + 4}" stroke="{INK}" stroke-dasharray="3 3"/>')
    parts += [text(LEFT + unit * tick, bottom + 18, f"{tick}x", 'text-anchor="middle"') for tick in range(limit + 1)]
    frame = f'viewBox="0 0 {WIDTH} {bottom + 28}" width="{WIDTH}" font-family="sans-serif" font-size="12" fill="{INK}"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("chart", type=Path)
    arguments = parser.parse_args()
    try:
        arguments.chart.write_text(draw(*read(arguments.results)), encoding="utf-8")
    except (OSError, ValueError, KeyError, TypeError) as error:
        parser.exit(1, f"cannot draw {arguments.results}: {type(error).__name__}: {error}\n")


if __name__ == "__main__":
    main()
