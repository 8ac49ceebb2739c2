"""Finds each label of a scatter plot a place near its point, where it covers nothing."""

import math
from itertools import pairwise
from typing import NamedTuple

from charts.svg import Point

# A generous letter of the labels' 11-pixel text.
LETTER, HEIGHT = 6.3, 13
DIRECTIONS = [(math.cos(turn * math.pi / 8), math.sin(turn * math.pi / 8)) for turn in range(16)]
ATTEMPTS = 200


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def meets(self, other: "Box") -> bool:
        return (
            self.left < other.right and other.left < self.right and self.top < other.bottom and other.top < self.bottom
        )

    def within(self, other: "Box") -> bool:
        return (
            other.left <= self.left
            and self.right <= other.right
            and other.top <= self.top
            and self.bottom <= other.bottom
        )


class Place(NamedTuple):
    box: Box
    anchor: Point
    """Where the line from the point meets the box."""


def around(point: Point, radius: float) -> Box:
    return Box(point[0] - radius, point[1] - radius, point[0] + radius, point[1] + radius)


def along(points: list[Point]) -> list[Box]:
    """Small boxes that cover a line."""
    boxes = []
    for (x0, y0), (x1, y1) in pairwise(points):
        steps = math.ceil(math.hypot(x1 - x0, y1 - y0) / 6)
        boxes += [around((x0 + (x1 - x0) * step / steps, y0 + (y1 - y0) * step / steps), 2) for step in range(steps)]
    return boxes


def nearest_free(words: str, point: Point, frame: Box, marks: list[Box], texts: list[Box]) -> Place | None:
    width = LETTER * len(words)
    for distance in range(8, 300, 6):
        for across, down in DIRECTIONS:
            x, y = point[0] + distance * across, point[1] + distance * down
            left = x - width * (0 if across > 0.1 else 1 if across < -0.1 else 0.5)
            top = y - HEIGHT * (0.5 if abs(across) > 0.1 else 0 if down > 0 else 1)
            box = Box(left, top, left + width, top + HEIGHT)
            free = box.within(frame) and not any(map(box.meets, texts + marks))
            if free and not any(step.meets(other) for step in along([point, (x, y)]) for other in texts):
                return Place(box, (x, y))
    return None


def place_in_order(labels: list[tuple[str, Point]], frame: Box, marks: list[Box], texts: list[Box]) -> dict[str, Place]:
    """Stops at the first label that finds no room."""
    places = {}
    for words, point in labels:
        if (found := nearest_free(words, point, frame, marks, texts)) is None:
            break
        places[words] = found
        marks, texts = marks + along([point, found.anchor]), [*texts, found.box]
    return places


def place(labels: list[tuple[str, Point]], frame: Box, lines: list[Box], texts: list[Box]) -> dict[str, Place]:
    """Labels cover no point, line or text. The lines to them may cross `lines`, but no text."""
    dots = [around(point, 5) for _, point in labels]
    # The most crowded points choose first. A label that is shut in goes to the front, and all choose again.
    order = sorted(labels, key=lambda label: -sum(map(around(label[1], 40).meets, dots)))
    for _ in range(ATTEMPTS):
        places = place_in_order(order, frame, dots + lines, texts)
        if len(places) == len(order):
            return places
        order.insert(0, order.pop(len(places)))
    raise ValueError(f"there is no room for the label {order[0][0]}")
