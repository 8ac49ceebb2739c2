"""What the charts share: their colours, their text and their frame."""

from collections.abc import Sequence
from html import escape

WIDTH = 860
# One grey for all text and rules reads on light and dark pages alike.
INK, BLUE, AMBER, GREEN = "#7d8590", "#2f81f7", "#d18616", "#2da44e"

Point = tuple[float, float]


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def line(points: Sequence[Point], style: str = "") -> str:
    path = "L".join(f"{x:.1f} {y:.1f}" for x, y in points)
    return f'<path d="M{path}" fill="none" stroke="{INK}" {style}/>'


def document(title: str, left: float, height: float, parts: list[str]) -> str:
    """A chart whose title starts at `left`."""
    frame = f'viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" font-family="sans-serif" font-size="12" fill="{INK}"'
    heading = [f"<title>{escape(title)}</title>", text(left, 22, title, 'font-size="15" font-weight="600"')]
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *heading, *parts, "</svg>\n"])
