"""Gait evaluation on synthetic cycles of 150 frames. `benchmarks.gait_table` runs the full size."""

from collections.abc import Iterator
from functools import partial

import torch
from dtaidistance import dtw as dtaidistance
from torch import Tensor

import torchgait as tg
from benchmarks.gait_table import PAPER_PEOPLE, synthetic_cycles
from benchmarks.harness import Sampled, Workload
from torchgait.mocap import synthetic

# Few signals on many cycles, and many signals on few.
CYCLES = {"jiang": 972, "raw-br": 324}
PEER_CYCLES, PEER_SIGNALS = 64, 4


def dtaidistance_on_a_sample(templates: list[Tensor]) -> Sampled:
    """One all-pairs DTW per signal, with the absolute difference as its cost."""
    signals = [
        [
            template[:, signal].double().contiguous().numpy(force=True)
            for template in templates[:PEER_CYCLES]
        ]
        for signal in range(PEER_SIGNALS)
    ]

    def run() -> None:
        for series in signals:
            dtaidistance.distance_matrix_fast(
                series, inner_dist="euclidean", use_pruning=False, compact=True
            )

    count = len(templates)
    pairs = PEER_CYCLES * (PEER_CYCLES - 1) / (count * (count - 1))
    return Sampled(run, pairs * PEER_SIGNALS / templates[0].shape[1])


def workloads(device: torch.device) -> Iterator[Workload]:
    for name, count in CYCLES.items():
        cycles = synthetic_cycles(PAPER_PEOPLE, count)
        templates = tg.gait.METHODS[name].measure(cycles, device)
        evaluate = partial(tg.gait.evaluate, cycles, name, min_cycles=1, device=device)
        kernel = partial(tg.dtw_matrix, templates, cost="manhattan", independent=True)
        title = f"Evaluate {name}, {len(cycles)} cycles"
        yield Workload(title, evaluate, {"dtaidistance": dtaidistance_on_a_sample(templates)}, 20)
        yield Workload(f"{title}, beside its matrix", evaluate, {"dtw_matrix": kernel}, 0.8)

    recordings = synthetic.recordings(people=12, walks=4, cycles=5, others=0)
    yield Workload("Extract 240 cycles", partial(tg.gait.extract, recordings), target=None)
    gallery = tg.gait.Gallery(tg.gait.learn(recordings, "slda-jc", device=device))
    gallery.add_all(recordings)
    probe = synthetic.Person(0).walk(take=9).motion
    yield Workload("Identify one walk", partial(gallery.identify, probe), target=None)
