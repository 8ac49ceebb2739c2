"""Each kernel's rate against its arithmetic intensity, in a panel for each part of the measured roof."""

import math
from typing import Any, NamedTuple

from charts import labels
from charts.labels import Box
from charts.svg import BLUE, WIDTH, Point, document, line, text

SLOPE, ROOFS = "copy GB/s", ["matmul TOP/s", "8-bit matmul TOP/s"]
LEFT, RIGHT = 64, WIDTH - 24
# Each panel's range of operations for each byte, and its height: large products, products of few rows, and kernels that
# use each value about once.
PANELS = [(100, math.inf, 520), (3, 100, 280), (0, 3, 280)]


class Kernel(NamedTuple):
    case: str
    intensity: float
    rate: float
    """In 10^12 operations a second."""


class Scale(NamedTuple):
    """Takes values from `low` to `high` to pixels from `start` to `end`, logarithmically."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        return self.start + (self.end - self.start) * math.log(value / self.low, self.high / self.low)

    def ticks(self) -> list[float]:
        decades = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)))
        return [
            tick for decade in decades for digit in (1, 2, 5) if self.low <= (tick := digit * 10**decade) <= self.high
        ]


def axes(x: Scale, y: Scale) -> list[str]:
    faint, middle = 'stroke-opacity="0.2"', 'text-anchor="middle"'
    parts = []
    for tick in x.ticks():
        parts += [line([(x(tick), y.start), (x(tick), y.end)], faint), text(x(tick), y.start + 15, f"{tick:g}", middle)]
    for tick in y.ticks():
        parts.append(line([(x.start, y(tick)), (x.end, y(tick))], faint))
        parts.append(text(x.start - 6, y(tick) + 4, f"{tick:g}", 'text-anchor="end"'))
    parts.append(text((x.start + x.end) / 2, y.start + 32, "operations for each byte", middle))
    return [*parts, text(-(y.start + y.end) / 2, 18, "TOP/s", f'{middle} transform="rotate(-90)"')]


def roof(x: Scale, y: Scale, slope: float, height: float) -> list[Point]:
    """The visible part of `min(slope * intensity, height)`."""
    first, ridge = max(x.low, y.low / slope), min(height / slope, x.high)
    corners = [first, ridge, x.high] if ridge < x.high else [first, ridge]
    return [(x(intensity), y(min(slope * intensity, height))) for intensity in corners]


def panel(kernels: list[Kernel], ceilings: dict[str, float], top: float, bottom: float) -> list[str]:
    slope, heights = ceilings[SLOPE] / 1e3, {name: ceilings[name] for name in ROOFS if name in ceilings}
    intensities = [kernel.intensity for kernel in kernels]
    x = Scale(min(intensities) / 2.5, max(intensities) * 2.5, LEFT, RIGHT)
    highest = min(slope * x.high, max(heights.values()))
    y = Scale(min(kernel.rate for kernel in kernels) / 1.3, highest * 1.2, bottom, top)

    roofs = {name: roof(x, y, slope, height) for name, height in heights.items()}
    parts = axes(x, y) + [line(corners, 'stroke-width="1.5"') for corners in dict.fromkeys(map(tuple, roofs.values()))]
    captions = []
    for name, corners in roofs.items():
        # A roof that is still rising at the panel's edge is the copy ceiling.
        shown = name if len(corners) == 3 else SLOPE
        kind, unit = shown.rsplit(" ", 1)
        captions.append((f"{kind}: {ceilings[shown]:,.0f} {unit}", corners[-1][1] - 6))
    texts = []
    for words, baseline in dict.fromkeys(captions):
        parts.append(text(RIGHT, baseline, words, 'text-anchor="end" font-weight="600"'))
        texts.append(Box(RIGHT - 8 * len(words), baseline - 12, RIGHT, baseline + 3))

    points = [(kernel.case, (x(kernel.intensity), y(kernel.rate))) for kernel in kernels]
    lines = [box for corners in roofs.values() for box in labels.along(corners)]
    places = labels.place(points, Box(LEFT, top, RIGHT, bottom), lines, texts)
    for case, point in points:
        box, anchor = places[case]
        # Text is narrower than its box, so it is set against the side that the line meets.
        side = "start" if anchor[0] == box.left else "end" if math.isclose(anchor[0], box.right) else "middle"
        parts.append(line([point, anchor], 'stroke-width="0.7"'))
        parts.append(text(anchor[0], box.bottom - 3, case, f'font-size="11" text-anchor="{side}"'))
    return parts + [f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3.5" fill="{BLUE}"/>' for _, (x, y) in points]


def draw(results: dict[str, Any]) -> str:
    kernels = [
        Kernel(row["case"], cost["operations"] / cost["bytes"], cost["operations"] / row["dsl_us"] / 1e6)
        for row in results["rows"]
        if (cost := row.get("kernel"))
    ]
    parts: list[str] = []
    top = 40
    for low, high, height in PANELS:
        if members := [kernel for kernel in kernels if low <= kernel.intensity < high]:
            parts += panel(members, results["ceilings"], top, top + height)
            top += height + 60
    if not parts:
        raise ValueError("no row is a kernel's")
    return document(f"Roofline, {results['device']}", LEFT, top - 16, parts)
