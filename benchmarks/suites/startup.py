"""Whole processes on small synthetic inputs, with warm compile caches: what a user waits for."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.harness import Workload
from torchgait.mocap import synthetic, write_folder

PROGRAMS = [
    "import torch",
    "import torch, torchgait",
    "import torch, torchgait; torchgait.dtw(*torch.rand(2, 50))",
]
COMMANDS = [
    "--help",
    "data show walks",
    "gait extract walks -o cycles",
    "gait evaluate cycles --methods ball,mmc-br,slda-br",
    "gait learn cycles --method slda-br -o classifier",
    "gait classify walks/synthetic01/walk_01.amc --classifier classifier --gallery cycles",
    "hmp score pred.npz --threshold 0.5",
]


def workloads(device: torch.device) -> Iterator[Workload]:
    with tempfile.TemporaryDirectory() as name:
        folder, random = Path(name), np.random.default_rng(0)
        write_folder(synthetic.recordings(others=0), folder / "walks", suffix=".amc")
        shapes = {"past": (64, 25), "future": (64, 100), "pred": (64, 10, 100)}
        arrays = {key: random.random((*shape, 16, 3), np.float32) for key, shape in shapes.items()}
        np.savez(folder / "pred.npz", **arrays)

        def python(*arguments: str) -> None:
            subprocess.run(
                [sys.executable, *arguments], cwd=folder, check=True, capture_output=True
            )

        for program in PROGRAMS:
            yield Workload(program, partial(python, "-c", program))
        for command in COMMANDS:
            yield Workload(
                f"torchgait {command}", partial(python, "-m", "torchgait", *command.split())
            )
