"""Reads a results file for the tables and the charts."""

import json
from pathlib import Path
from typing import Any

Row = dict[str, Any]


def like_the_peers(row: Row) -> Row:
    """No peer's launches overlap, so where a row has times without overlap, those stand for it.

    They are the kernel's, its twin's and its baseline's. The row as it was timed with overlap goes under `overlapped`.
    """
    return row | row["no_overlap"] | {"overlapped": row} if "no_overlap" in row else row


def load(path: Path) -> dict[str, Any]:
    results: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
    return results | {"rows": [like_the_peers(row) for row in results["rows"]]}
