"""DTW over shapes far from the headline ones, where any cliff in speed would show."""

from collections.abc import Iterator
from functools import partial

import torch

import torchgait as tg
from benchmarks import dtw_peers as peers
from benchmarks.dtw_peers import signals
from benchmarks.harness import Workload
from benchmarks.suites.dtw import train_step

# Sequences in x and in y, their lengths, the channels, and any options.
PAIRS = [
    (1, 20_000, 20_000, 1, {}),
    (1, 20_000, 20_000, 3, {"band": 10}),
    (1, 1000, 1000, 256, {}),
    (1, 10, 20_000, 64, {}),
    (16, 20_000, 10, 3, {}),
    (10_000, 10, 10, 1, {}),
    (10_000, 10, 10, 16, {}),
    (1000, 10, 10, 256, {}),
    (1000, 40, 40, 3, {}),
    (64, 100, 100, 256, {}),
    (64, 100, 100, 64, {"cost": "cosine"}),
    (64, 100, 100, 64, {"cost": "manhattan"}),
    (64, 200, 200, 8, {"cost": "euclidean"}),
    (64, 200, 200, 64, {"dtype": torch.float64}),
    (256, 500, 500, 1, {"band": 2}),
    (256, (10, 600), (10, 600), 3, {}),
]
MATRICES = [
    (1, 10_000, 50, 1, {}),
    (3, 3, 5000, 3, {}),
    (2000, 2000, 10, 1, {}),
    (200, 200, 10, 64, {}),
    (32, 32, 100, 256, {}),
    (32, 32, 100, 64, {"cost": "cosine"}),
    (32, 32, 100, 16, {"cost": "manhattan"}),
    (64, 64, 100, 16, {"cost": "euclidean"}),
    (64, 64, 100, 64, {"dtype": torch.float64}),
    (128, 128, 500, 1, {"band": 2}),
    (40, 40, (10, 1000), 3, {}),
]
SOFT_PAIRS = [
    (1, 300, 300, 3, {}),
    (1, 1000, 1000, 256, {}),
    (10_000, 10, 10, 1, {}),
    (1000, 10, 10, 256, {}),
    (1000, 25, 25, 48, {}),
    (32, 100, 100, 256, {}),
    (32, 100, 100, 256, {"gamma": 100.0}),
    (32, 200, 200, 48, {"dtype": torch.float64}),
    (16, 10, 5000, 3, {}),
    (16, 1000, 1000, 3, {"band": 5}),
]


def describe(size: str, channels: int, options: dict) -> str:
    extras = [f"{key} {value}".replace("dtype torch.", "") for key, value in options.items()]
    return ", ".join([size, f"{channels} channel{'s' * (channels > 1)}", *extras])


def span(length: int | tuple[int, int]) -> str:
    return f"{length:,}" if isinstance(length, int) else f"{length[0]}-{length[1]}"


def inputs(shapes: list, channels: int, options: dict, device: torch.device) -> tuple:
    options = dict(options)
    dtype = options.pop("dtype", torch.float32)
    x, y = (signals(*shape, channels, device, dtype, seed) for seed, shape in enumerate(shapes))
    return x, y, options


def workloads(device: torch.device) -> Iterator[Workload]:
    for count, n, m, channels, given in PAIRS:
        name = describe(f"Hard, {count:,} of {span(n)} x {span(m)}", channels, given)
        x, y, options = inputs([(count, n), (count, m)], channels, given, device)
        yield Workload(name, partial(tg.dtw, x, y, **options), peers.hard_pairs(x, y, **options))
    for rows, columns, length, channels, given in MATRICES:
        name = describe(f"Matrix, {rows:,} x {columns:,}, length {span(length)}", channels, given)
        x, y, options = inputs([(rows, length), (columns, length)], channels, given, device)
        call = partial(tg.dtw_matrix, x, y, **options)
        yield Workload(name, call, peers.hard_matrix(x, y, **options))
    for count, n, m, channels, given in SOFT_PAIRS:
        name = describe(f"Soft with gradients, {count:,} of {n:,} x {m:,}", channels, given)
        x, y, options = inputs([(count, n), (count, m)], channels, {"gamma": 0.1} | given, device)
        yield Workload(
            name, partial(train_step, x, y, **options), peers.soft_pairs(x, y, **options)
        )
