"""Writes blocks.json: random bytes as each quantised type of GGUF, and the values that `gguf` widens them to."""

import json
from pathlib import Path

import gguf
import numpy as np

TYPES = ["Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q4_K", "Q5_K", "Q6_K"]


def case(name: str) -> str:
    kind, draw = gguf.GGMLQuantizationType[name], np.random.default_rng(1)
    elements, size = gguf.GGML_QUANT_SIZES[kind]
    data = draw.integers(256, size=max(64 // elements, 1) * size, dtype=np.uint8)
    values = [float(str(value)) for value in gguf.dequantize(data, kind)]
    return json.dumps({"bytes": data.tolist(), "values": values}, separators=(",", ":"), allow_nan=False)


if __name__ == "__main__":
    lines = ",\n".join(f'"{name}":{case(name)}' for name in TYPES)
    Path(__file__).with_suffix(".json").write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")
