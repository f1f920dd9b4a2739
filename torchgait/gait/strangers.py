"""How near a gallery comes to people who are not in it, which sets the threshold for "unknown"."""

import math

import torch
from torch import Tensor

from torchgait.gait.cycles import Cycles
from torchgait.gait.methods import Model
from torchgait.gait.templates import Templates, take
from torchgait.progress import track

_FOLDS = 5
# How many cycles act as strangers. Sequences cost far more to compare than vectors.
_MOST_VECTORS, _MOST_SEQUENCES = 2048, 256
_BLOCK_ROWS = 256


def nearest_other(model: Model, templates: Templates, people: Tensor, probes: Tensor) -> Tensor:
    """Return the distances from `probes`, evenly sampled, to the nearest template of another."""
    most = _MOST_SEQUENCES if isinstance(templates, list) else _MOST_VECTORS
    nearest = []
    for rows in probes[:: math.ceil(len(probes) / most)].split(_BLOCK_ROWS):
        distances = model.compare(take(templates, rows), templates).cpu()
        nearest.append(distances.masked_fill(people[rows, None] == people, torch.inf).amin(1))
    return torch.cat(nearest).double()


def held_out_strangers(
    model: Model, features: Templates, cycles: Cycles, people: Tensor, seed: int
) -> Tensor:
    """Return how near cycles come to other people when their own person was not learned from.

    A learner pushes apart the people that it sees, so their distances would understate this.
    """
    method, count = model.method, int(people.max()) + 1
    if method.learner is None or count < 3:
        templates = model.templates(features, cycles.describe)
        return nearest_other(model, templates, people, torch.arange(len(people)))
    recordings, nearest = cycles.recording_numbers(), []
    for fold in track(range(min(_FOLDS, count)), "Calibrating"):
        is_stranger = people % _FOLDS == fold
        known, strangers = (~is_stranger).nonzero()[:, 0], is_stranger.nonzero()[:, 0]
        without = method.fit(take(features, known), people[known], recordings[known], seed)
        templates = without.templates(features, cycles.describe)
        nearest.append(nearest_other(without, templates, people, strangers))
    return torch.cat(nearest)


def threshold_at(strangers: Tensor, false_accept_rate: float) -> float:
    """Return the distance that at most this share of the strangers is nearer than.

    >>> threshold_at(torch.tensor([4.0, 1.0, 3.0, 2.0]), 0.25)
    2.0
    """
    return float(strangers.kthvalue(math.floor(false_accept_rate * len(strangers)) + 1).values)
