"""`make.py FOLDER` fills a folder with quantised checkpoints, each made by its format's own tools.

`expected.json` comes last. For each checkpoint it has what transformers computes, in float32, on its widened weights.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import converted
import packed
import torch
from transformers import logging


def main(folder: Path) -> None:
    logging.disable_progress_bar()
    torch.set_grad_enabled(False)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as scratch:
        expected = converted.smollm2(folder, Path(scratch)) | converted.families(folder, Path(scratch))
    (folder / "expected.json").write_text(json.dumps(expected | packed.formats(folder)), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
