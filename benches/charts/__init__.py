"""The charts in the docs, as SVG that needs no library to draw."""
