"""Fills in a page's tables from the benchmark's results: `tabulate.py PAGE.md RESULTS.json...`.

A table takes part if its first heading is `case`. The page chooses its rows and its columns, and must list every case.
A GPU kernel's figures are without overlap, except in the columns that say otherwise.
"""

import argparse
import re
from collections.abc import Callable
from pathlib import Path

from records import Row, load

PEERS = {
    "compile": "torch.compile",
    "cublas": "cuBLAS",
    "cudnn": "cuDNN",
    "cupy": "CuPy",
    "eager": "PyTorch eager",
    "flash": "FlashAttention",
    "flex": "FlexAttention",
    "grouped": "torch._grouped_mm",
    "triton": "Triton",
    "vllm": "vLLM",
}
TABLE = re.compile(r"^\| case \|.*\n(?:\|.*\n)+", re.MULTILINE)


def time(row: Row, micros: float) -> str:
    """In milliseconds for the CPU's cases."""
    figure = micros / 1000 if row["case"].startswith("cpu-") else micros
    return f"{figure:,.0f}" if figure >= 1000 else f"{figure:.1f}"


def speed(row: Row, rival_micros: float | None) -> str:
    return f"{rival_micros / row['dsl_us']:.2f}x" if rival_micros else ""


def title(peer: str) -> str:
    """A word after a hyphen says in which way the library did the work."""
    library, _, way = peer.partition("-")
    return PEERS.get(library, library) + (f" ({way})" if way else "")


def fastest_peer(row: Row) -> str:
    name = min(row["peers"], key=row["peers"].get, default=None)
    return f"{title(name)}, {time(row, row['peers'][name])}" if name else ""


def weights(row: Row) -> str:
    ours, theirs = row["weight_bytes"], row["baseline"]["weight_bytes"]
    return f"{ours / 1e6:,.0f} MB, {ours / theirs:.2f}x"


def latency(key: str) -> Callable[[Row], str]:
    """Ours, and then each peer's, in milliseconds."""
    return lambda row: "; ".join(f"{title(side)} {times[key] / 1000:,.1f} ms" for side, times in row["latency"].items())


def overlapped(column: str) -> Callable[[Row], str]:
    """Another column's figure with overlap, for a row that was timed both ways."""
    return lambda row: COLUMNS[column](row["overlapped"]) if "overlapped" in row else ""


COLUMNS: dict[str, Callable[[Row], str]] = {
    "case": lambda row: f"`{row['case']}`",
    "ours": lambda row: time(row, row["dsl_us"]),
    "fastest peer": fastest_peer,
    "speed over it": lambda row: speed(row, min(row["peers"].values(), default=None)),
    "over the twin": lambda row: speed(row, row["handwritten_us"]),
    "our baseline": lambda row: f"{row['baseline']['name']}, {time(row, row['baseline']['dsl_us'])}",
    "over the baseline": lambda row: speed(row, row["baseline"]["dsl_us"]),
    "weights": weights,
    "of the roofline": lambda row: f"{row['floor_us'] / row['dsl_us']:.0%}" if row["floor_us"] else "",
    "first token, p99": latency("first_p99_us"),
    "between tokens, p99": latency("between_p99_us"),
    "experts a layer": lambda row: "; ".join(f"{title(side)} {n:.1f}" for side, n in row.get("experts", {}).items()),
    "overlapped": overlapped("ours"),
    "overlapped, over the peer": overlapped("speed over it"),
    "overlapped, over the baseline": overlapped("over the baseline"),
    "overlapped, of the roofline": overlapped("of the roofline"),
}


def cells(line: str) -> list[str]:
    return [cell.strip(" `") for cell in line.strip("|").split("|")]


def filled(table: str, rows: dict[str, Row]) -> str:
    heading, rule, *lines = table.splitlines()
    figures = [[COLUMNS[column](rows[cells(line)[0]]) for column in cells(heading)] for line in lines]
    return "\n".join([heading, rule, *(f"| {' | '.join(line)} |".replace("|  ", "| ") for line in figures), ""])


def tabulated(page: str, rows: dict[str, Row]) -> str:
    listed = {cells(line)[0] for table in TABLE.findall(page) for line in table.splitlines()[2:]}
    faults = [f"{case} has no result" for case in sorted(listed - rows.keys())]
    faults += [f"{case} is in no table" for case in sorted(rows.keys() - listed)]
    if faults:
        raise ValueError(", ".join(faults))
    return TABLE.sub(lambda table: filled(table[0], rows), page)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path)
    parser.add_argument("results", type=Path, nargs="+")
    arguments = parser.parse_args()
    try:
        rows = {row["case"]: row for path in arguments.results for row in load(path)["rows"]}
        arguments.page.write_text(tabulated(arguments.page.read_text(encoding="utf-8"), rows), encoding="utf-8")
    except (OSError, ValueError, KeyError, TypeError, ZeroDivisionError) as error:
        parser.exit(1, f"cannot fill in {arguments.page}: {type(error).__name__}: {error}\n")


if __name__ == "__main__":
    main()
