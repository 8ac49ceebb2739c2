"""A bar for each case: its speed over the fastest peer, or over our own baseline where no peer does the same work."""

import math
from typing import Any, NamedTuple

from charts.svg import AMBER, BLUE, GREEN, WIDTH, document, line, text

LEFT, RIGHT, TOP, ROW = 230, 190, 44, 20


class Bar(NamedTuple):
    case: str
    speed: float
    colour: str
    caption: str


def bar_for(row: dict[str, Any]) -> Bar:
    peers, baseline = row["peers"], row.get("baseline")
    rivals = [min(peers.items(), key=lambda peer: peer[1])] if peers else []
    rivals += [(f"our {baseline['name']}", baseline["dsl_us"])] if baseline else []
    speed = rivals[0][1] / row["dsl_us"]
    colour = AMBER if round(speed, 2) < 1 else BLUE if peers else GREEN
    captions = [f"{us / row['dsl_us']:.2f}x {name}" for name, us in rivals]
    if "overlapped" in row:
        captions[0] += f" ({bar_for(row['overlapped']).speed:.2f}x overlapped)"
    return Bar(row["case"], speed, colour, ", ".join(captions))


def draw(results: dict[str, Any]) -> str:
    bars = [bar_for(row) for row in results["rows"] if row["peers"] or "baseline" in row]
    if not bars:
        raise ValueError("no row has a peer or a baseline")
    limit = math.ceil(max(bar.speed for bar in bars))
    unit, bottom = (WIDTH - LEFT - RIGHT) / limit, TOP + ROW * len(bars)
    parts = []
    for index, (case, speed, colour, caption) in enumerate(bars):
        y, length = TOP + ROW * index, unit * speed
        parts.append(text(LEFT - 8, y + 14, case, 'text-anchor="end"'))
        parts.append(f'<rect x="{LEFT}" y="{y + 3}" width="{length:.1f}" height="{ROW - 6}" rx="2" fill="{colour}"/>')
        parts.append(text(LEFT + max(length, unit) + 6, y + 14, caption))
    parts.append(line([(LEFT + unit, TOP - 4), (LEFT + unit, bottom + 4)], 'stroke-dasharray="3 3"'))
    parts += [text(LEFT + unit * tick, bottom + 18, f"{tick}x", 'text-anchor="middle"') for tick in range(limit + 1)]
    return document(f"Speed over the fastest peer or our own baseline, {results['device']}", LEFT, bottom + 28, parts)
