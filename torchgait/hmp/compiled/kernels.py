"""Kernels over one query's samples, with one sample in each vector lane.

`lanes` is (T, blocks, 3J, LANES), and `pred` the same samples as (S, T, 3J). Distances come from
direct differences, which do not cancel as a matrix product does.
"""

from typing import Any

import numpy as np

from torchgait.distances.kernels.cpu import simd
from torchgait.distances.kernels.cpu.simd import inlined, kernel, load, pointer_to, routine, store

LANES = 8
# This many motions are compared with a vector of samples at once, each in its own register.
GROUP = 8


@kernel
def to_lanes(pred: np.ndarray, lanes: np.ndarray) -> None:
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
def compare(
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
    others = simd.registers(pointer_to(motions), GROUP)
    for i in range(GROUP):
        member = members[min(first + i, len(members) - 1)]
        others[i] = simd.offset(pointer_to(motions), member * frames * channels)
    for place in range(GROUP * blocks):
        store(pointer_to(out), place * LANES, simd.zeros(pointer_to(out), LANES))
    for t in range(frames):
        for block in range(first_block, blocks):
            poses = simd.offset(pointer_to(lanes), (t * blocks + block) * channels * LANES)
            sums = simd.offset(pointer_to(out), block * LANES)
            _compare_poses(poses, others, t * channels, channels, rooted, sums, blocks * LANES)


@routine
def _compare_poses(
    poses: Any, others: Any, start: int, channels: int, rooted: bool, sums: Any, stride: int
) -> None:
    zero = simd.zeros(poses, LANES)
    squares = simd.registers(zero, GROUP)
    for i in range(GROUP):
        squares[i] = zero
    for channel in range(channels):
        coordinates = load(poses, channel * LANES, zero)
        for i in range(GROUP):
            gap = coordinates - others[i][start + channel]
            squares[i] = squares[i] + gap * gap
    for i in range(GROUP):
        term = simd.sqrt(squares[i]) if rooted else squares[i]
        _add(sums, i * stride, term)
        store(sums, (GROUP + i) * stride, term)


@kernel
def sum_distances(
    lanes: np.ndarray, pred: np.ndarray, everyone: np.ndarray, out: np.ndarray
) -> None:
    found = np.empty((2, GROUP, lanes.shape[1] * LANES), lanes.dtype)
    total = 0.0
    for first in range(0, len(pred), GROUP):
        compare(lanes, pred, everyone, first, first // LANES, np.bool_(False), found)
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
def sum_steps(lanes: np.ndarray, sums: np.ndarray) -> None:
    frames, blocks, channels, _ = lanes.shape
    for place in range((frames - 1) * blocks):
        total = simd.zeros(pointer_to(lanes), LANES)
        for channel in range(0, channels, 3):
            joint = simd.offset(pointer_to(lanes), (place * channels + channel) * LANES)
            total = total + _distance(joint, simd.offset(joint, blocks * channels * LANES), total)
        store(pointer_to(sums), place * LANES, total)


@kernel
def sum_limb_errors(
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
