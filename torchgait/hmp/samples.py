"""The measurements of predicted samples that the classic metrics are made of, in plain torch."""

from collections.abc import Iterator
from functools import cache

import torch
from torch import Tensor

from torchgait.distances.euclidean import euclidean_matrix
from torchgait.hmp.limbs import lengths, limb_lengths
from torchgait.hmp.multimodal import Multimodal

# Below this many predicted numbers in all, loading the compiled kernels takes longer than it saves.
COMPILED_FROM = 1 << 20
_TILE_TRUTHS = 128


class Samples:
    """Measures predictions (q, S, T, J, 3) on any device, with gradients."""

    def __init__(self, pred: Tensor) -> None:
        self.pred = pred

    def own_errors(self, future: Tensor) -> Tensor:
        """Return the best sample's mean error against each query's own `future`, (q,)."""
        gaps = (self.pred - future[:, None]).flatten(3)
        return torch.linalg.vector_norm(gaps, dim=-1).mean(2).amin(1)

    def best_errors(self, futures: Tensor, truths: Multimodal) -> Tensor:
        """Return the best sample's mean and final error, (n, 2), for each of `truths.members`."""
        # Each query's truths are laid out in tiles of one width, so that queries share a product.
        width = min(_TILE_TRUTHS, -(-len(truths.members) // len(truths)))
        tile_counts = (truths.counts + width - 1) // width
        owners = torch.repeat_interleave(tile_counts)
        slots = torch.arange(len(owners) * width, device=owners.device).view(-1, width)
        shifts = truths.offsets[:-1] - (tile_counts.cumsum(0) - tile_counts) * width
        entries, ends = slots + shifts[owners, None], truths.offsets[owners + 1, None]
        members = truths.members[torch.minimum(entries, ends - 1)]
        _, samples, frames, joints, _ = self.pred.shape
        tile_size = frames * (samples * width + (samples + width) * joints * 3)
        errors = []
        for block in blocks(len(owners), tile_size, owners.device):
            distances = euclidean_matrix(
                self.pred[owners[block]].flatten(3).transpose(1, 2),
                futures[members[block]].flatten(3).transpose(1, 2),
            )
            errors.append(torch.stack([distances.mean(1), distances[:, -1]], -1).amin(1))
        return torch.cat(errors)[entries < ends]

    def diversity(self) -> Tensor:
        """Return the mean distance between two samples, (q,); 0 for a single sample."""
        samples = self.pred.shape[1]
        return euclidean_matrix(self.pred.flatten(2)).sum((1, 2)) / max(1, samples * (samples - 1))

    def steps(self) -> Tensor:
        """Return how far a joint moves from each frame to the next on average, (q, T - 1)."""
        return lengths(self.pred.diff(dim=2)).mean((1, 3))

    def limb_errors(self, limbs: Tensor, true_lengths: Tensor) -> Tensor:
        """Return the mean and RMS stretch, then jitter, (q, 4), as shares of `true_lengths`."""
        true = true_lengths[:, None, None]
        stretch = (limb_lengths(self.pred, limbs) - true) / true
        jitter = stretch.diff(dim=2)
        errors = [
            stretch.mean(2).abs(),
            stretch.square().mean(2).sqrt(),
            jitter.abs().mean(2),
            jitter.square().mean(2).sqrt(),
        ]
        return torch.stack(errors, -1).mean((1, 2))


def measure(pred: Tensor, total_queries: int) -> Samples:
    """Return the fastest way to measure `pred`, which is a part of `total_queries` queries."""
    is_large = total_queries * pred[0].numel() >= COMPILED_FROM
    if is_large and pred.is_cpu and not (pred.requires_grad and torch.is_grad_enabled()):
        return _fastest_on_cpu()(pred)
    return Samples(pred)


@cache
def _fastest_on_cpu() -> type[Samples]:
    try:
        from torchgait.hmp.compiled import CompiledSamples
    except ImportError:  # Numba often trails a new NumPy.
        return Samples
    return CompiledSamples


def blocks(count: int, item_size: int, device: torch.device) -> Iterator[slice]:
    """Split `count` items of `item_size` numbers into runs that suit the device's memory."""
    step = max(1, (1 << 21 if device.type == "cpu" else 1 << 25) // item_size)
    return (slice(start, start + step) for start in range(0, count, step))
