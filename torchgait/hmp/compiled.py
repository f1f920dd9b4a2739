"""The measurements of `Samples` as Numba kernels for the CPU.

Each vector lane holds one sample. Distances come from direct differences, which vectorise as well
as a matrix product does and do not cancel. A query's `lanes` array is (T, blocks, 3J, LANES).
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchgait.distances.kernels.cpu import simd
from torchgait.distances.kernels.cpu.simd import inlined, kernel, load, pointer_to, routine, store
from torchgait.hmp.multimodal import Multimodal
from torchgait.hmp.samples import Samples
from torchgait.threads import run_parallel

LANES = 8
# This many motions are compared with a vector of samples at once, each in its own register.
GROUP = 8


class CompiledSamples(Samples):
    """Measures CPU predictions (q, S, T, J, 3), without gradients."""

    def __init__(self, pred: Tensor) -> None:
        super().__init__(pred)
        self.flat = pred.detach().contiguous().flatten(3).numpy()
        queries, self.samples, frames, channels = self.flat.shape
        self.lanes = self._empty(queries, frames, -(-self.samples // LANES), channels, LANES)
        self._each(lambda q: _to_lanes(self.flat[q], self.lanes[q]))

    def best_errors(self, futures: Tensor, truths: Multimodal) -> Tensor:
        pool, members = futures.detach().flatten(2).numpy(), truths.members.int().numpy()
        offsets, errors = truths.offsets.tolist(), self._empty(len(members), 2)

        def work(q: int) -> None:
            own = slice(offsets[q], offsets[q + 1])
            _best_errors(self.lanes[q], pool, members[own], errors[own])

        run_parallel(work, truths.counts.argsort(descending=True).tolist())
        return torch.from_numpy(errors)

    def diversity(self) -> Tensor:
        sums, everyone = self._empty(len(self.flat)), np.arange(self.samples, dtype=np.int32)
        self._each(lambda q: _sum_distances(self.lanes[q], self.flat[q], everyone, sums[q:]))
        return torch.from_numpy(sums / max(1, self.samples * (self.samples - 1) // 2))

    def steps(self) -> Tensor:
        queries, frames, blocks, channels, _ = self.lanes.shape
        sums = self._empty(queries, frames - 1, blocks * LANES)
        self._each(lambda q: _sum_steps(self.lanes[q], sums[q]))
        return torch.from_numpy(sums[..., : self.samples].mean(2) / (channels // 3))

    def limb_errors(self, limbs: Tensor, true_lengths: Tensor) -> Tensor:
        queries, frames, blocks, _, _ = self.lanes.shape
        pairs, true = limbs.contiguous().numpy(), true_lengths.detach().contiguous().numpy()
        sums = np.zeros((queries, 5, len(pairs), blocks * LANES), self.flat.dtype)
        self._each(lambda q: _sum_limb_errors(self.lanes[q], pairs, true[q], sums[q]))
        counts = torch.tensor([frames, frames, frames - 1, frames - 1]).view(4, 1, 1)
        means = torch.from_numpy(sums[:, :4, :, : self.samples]) / counts
        means[:, 0].abs_()
        means[:, 1::2].sqrt_()
        return means.mean((2, 3))

    def _empty(self, *shape: int) -> np.ndarray:
        return np.empty(shape, self.flat.dtype)

    def _each(self, work: Callable[[int], object]) -> None:
        run_parallel(work, range(len(self.flat)))


@kernel
def _to_lanes(pred: np.ndarray, lanes: np.ndarray) -> None:
    """Spare lanes repeat the last sample, which changes no minimum."""
    frames, blocks, channels, _ = lanes.shape
    sources = simd.registers(pointer_to(pred), LANES)
    for block in range(blocks):
        for lane in range(LANES):
            sample = min(block * LANES + lane, len(pred) - 1)
            sources[lane] = simd.offset(pointer_to(pred), sample * frames * channels)
        for t in range(frames):
            target = simd.offset(pointer_to(lanes), (t * blocks + block) * channels * LANES)
            for channel in range(channels):
                for lane in range(LANES):
                    target[channel * LANES + lane] = sources[lane][t * channels + channel]


@routine
def _compare(
    lanes: np.ndarray,
    motions: np.ndarray,
    members: np.ndarray,
    first: int,
    first_block: int,
    rooted: bool,
    out: np.ndarray,
) -> None:
    """Compare the samples with the GROUP motions from `members[first]` on.

    `out` (2, GROUP, blocks * LANES) gets the sum over frames of the pose distance, squared unless
    `rooted`, and its last term.
    """
    frames, blocks, channels, _ = lanes.shape
    sums, zero = pointer_to(out), simd.zeros(pointer_to(out), LANES)
    others, squares = simd.registers(pointer_to(motions), GROUP), simd.registers(zero, GROUP)
    for i in range(GROUP):
        member = members[min(first + i, len(members) - 1)]
        others[i] = simd.offset(pointer_to(motions), member * frames * channels)
    for place in range(GROUP * blocks):
        store(sums, place * LANES, zero)
    for t in range(frames):
        for block in range(first_block, blocks):
            poses = simd.offset(pointer_to(lanes), (t * blocks + block) * channels * LANES)
            for i in range(GROUP):
                squares[i] = zero
            for channel in range(channels):
                coordinates = load(poses, channel * LANES, zero)
                for i in range(GROUP):
                    gap = coordinates - others[i][t * channels + channel]
                    squares[i] = squares[i] + gap * gap
            for i in range(GROUP):
                place = (i * blocks + block) * LANES
                term = simd.sqrt(squares[i]) if rooted else squares[i]
                store(sums, place, load(sums, place, zero) + term)
                store(sums, place + GROUP * blocks * LANES, term)


@kernel
def _best_errors(
    lanes: np.ndarray, futures: np.ndarray, members: np.ndarray, errors: np.ndarray
) -> None:
    found = np.empty((2, GROUP, lanes.shape[1] * LANES), lanes.dtype)
    for first in range(0, len(members), GROUP):
        _compare(lanes, futures, members, first, np.intp(0), np.bool_(True), found)
        for i in range(min(GROUP, len(members) - first)):
            errors[first + i, 0] = _lowest(found[0, i]) / len(lanes)
            errors[first + i, 1] = _lowest(found[1, i])


@inlined
def _lowest(values: np.ndarray) -> Any:
    """The minimum, or NaN if there is one."""
    lowest = values[0]
    for value in values:
        if value < lowest or value != value:
            lowest = value
    return lowest


@kernel
def _sum_distances(
    lanes: np.ndarray, pred: np.ndarray, everyone: np.ndarray, out: np.ndarray
) -> None:
    found = np.empty((2, GROUP, lanes.shape[1] * LANES), lanes.dtype)
    total = 0.0
    for first in range(0, len(pred), GROUP):
        _compare(lanes, pred, everyone, first, first // LANES, np.bool_(False), found)
        for a in range(first, min(first + GROUP, len(pred))):
            # A sample's distance to itself is 0, unless it holds a NaN or an infinity.
            for b in range(a, len(pred)):
                total += np.sqrt(found[0, a - first, b])
    out[0] = total


@inlined
def _distance(a: Any, b: Any, like: Any) -> Any:
    """The distance, in each lane, between the joints that `a` and `b` point to."""
    squares = simd.zeros_like(like)
    for axis in range(3):
        gap = load(a, axis * LANES, like) - load(b, axis * LANES, like)
        squares = squares + gap * gap
    return simd.sqrt(squares)


@kernel
def _sum_steps(lanes: np.ndarray, sums: np.ndarray) -> None:
    frames, blocks, channels, _ = lanes.shape
    for place in range((frames - 1) * blocks):
        total = simd.zeros(pointer_to(lanes), LANES)
        for channel in range(0, channels, 3):
            joint = simd.offset(pointer_to(lanes), (place * channels + channel) * LANES)
            total = total + _distance(joint, simd.offset(joint, blocks * channels * LANES), total)
        store(pointer_to(sums), place * LANES, total)


@kernel
def _sum_limb_errors(
    lanes: np.ndarray, limbs: np.ndarray, true_lengths: np.ndarray, sums: np.ndarray
) -> None:
    """`sums` holds stretch, its square, |jitter|, its square, and the last frame's stretch."""
    frames, blocks, channels, _ = lanes.shape
    zero, plane = simd.zeros(pointer_to(lanes), LANES), len(limbs) * blocks * LANES
    for t in range(frames):
        for limb in range(len(limbs)):
            true, a, b = true_lengths[limb], 3 * LANES * limbs[limb, 0], 3 * LANES * limbs[limb, 1]
            share = 1 / true
            for block in range(blocks):
                pose = simd.offset(pointer_to(lanes), (t * blocks + block) * channels * LANES)
                length = _distance(simd.offset(pose, a), simd.offset(pose, b), zero)
                stretch = (length - true) * share
                cell = simd.offset(pointer_to(sums), (limb * blocks + block) * LANES)
                jitter = stretch - load(cell, 4 * plane, zero) if t else zero
                _add(cell, 0, stretch)
                _add(cell, plane, stretch * stretch)
                _add(cell, 2 * plane, simd.absolute(jitter))
                _add(cell, 3 * plane, jitter * jitter)
                store(cell, 4 * plane, stretch)


@inlined
def _add(pointer: Any, index: int, vector: Any) -> None:
    store(pointer, index, load(pointer, index, vector) + vector)
