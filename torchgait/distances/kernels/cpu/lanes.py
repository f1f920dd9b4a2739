"""Hard DTW of one sequence against many, with one of the many in each vector lane.

The lanes never talk to each other, so a cell takes about four instructions. Several rows go
through the columns together, which keeps their totals in registers and loads y once for all.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from torchgait.distances.kernels.cpu import cells, simd
from torchgait.distances.kernels.cpu.simd import kernel, load, offset, pointer_to, store, where
from torchgait.distances.kernels.problem import Cost

_ROWS = 5
MOST_UNROLLED_CHANNELS = 3


@cache
def block_kernel(width: int, cost: int, banded: bool, few_channels: int) -> Any:
    """Return the kernel for up to `width` sequences of y. The arguments become constants in it.

    `few_channels` is the number of channels in a group, or 0 for a kernel that takes any number.
    """
    manhattan, root = cost == Cost.MANHATTAN, cost == Cost.EUCLIDEAN

    @kernel
    def solve_block(
        x: np.ndarray,
        x_starts: np.ndarray,
        x_lengths: np.ndarray,
        y: np.ndarray,
        y_starts: np.ndarray,
        y_lengths: np.ndarray,
        band: int,
        groups: int,
        out: np.ndarray,
        first_lane: int,
    ) -> None:
        """Add the values to `out[:, first_lane:]`. `y_lengths` ascend."""
        size, channels = x.shape[1], few_channels or x.shape[1] // groups
        count, shortest, longest = len(y_lengths), y_lengths[0], y_lengths[-1]
        buffer = np.zeros((longest * (channels + 1) + 3) * width + _ROWS * channels + 16, x.dtype)
        y_lanes = simd.aligned_pointer_to(buffer)  # (columns, channels, lanes)
        totals = offset(y_lanes, (longest * channels + 1) * width)  # (columns from -1 on, lanes)
        limits = offset(totals, longest * width)
        x_rows = offset(limits, 2 * width)  # (channels, rows)
        zero = simd.zeros(y_lanes, width)
        lefts, costs = simd.registers(zero, _ROWS), simd.registers(zero, _ROWS)

        for skip in range(0, size, channels):
            for lane in range(count):
                frames = offset(pointer_to(y), y_starts[lane] * size + skip)
                for j in range(y_lengths[lane]):
                    for channel in range(channels):
                        at = (j * channels + channel) * width + lane
                        y_lanes[at] = frames[j * size + channel]

            for sequence in range(len(x_lengths)):
                n = x_lengths[sequence]
                frames = offset(pointer_to(x), x_starts[sequence] * size + skip)
                for lane in range(count if banded else 0):
                    limits[lane] = -band - max(0, n - y_lengths[lane])
                    limits[width + lane] = band + max(0, y_lengths[lane] - n)
                low, high = load(limits, 0, zero), load(limits, width, zero)
                for j in range(-1, longest):
                    store(totals, j * width, zero + math.inf)

                for i in range(0, n, _ROWS):
                    last_row = min(_ROWS, n - i) - 1
                    for row in range(_ROWS):
                        frame = offset(frames, (i + min(row, last_row)) * size)
                        for channel in range(channels):
                            x_rows[channel * _ROWS + row] = frame[channel]
                    for row in range(_ROWS):
                        lefts[row] = zero + math.inf
                    start = max(0, i - band - max(0, n - shortest))
                    stop = min(longest, i + _ROWS + band + max(0, longest - n))
                    corner = load(totals, (start - 1) * width, zero) if i else zero

                    for j in range(start, stop):
                        simd.keep_rolled()
                        y_frame = offset(y_lanes, j * channels * width)
                        for row in range(_ROWS):
                            difference = load(y_frame, 0, zero) - x_rows[row]
                            costs[row] = cells.add_channel(-0.0, difference, manhattan)
                        for channel in range(1, channels):
                            if not few_channels:
                                simd.keep_rolled()
                            y_channel = load(y_frame, channel * width, zero)
                            for row in range(_ROWS):
                                difference = y_channel - x_rows[channel * _ROWS + row]
                                costs[row] = cells.add_channel(costs[row], difference, manhattan)

                        diagonal = corner
                        up = corner = load(totals, j * width, zero)
                        slant = zero + (j - i)
                        for row in range(_ROWS):
                            cell = simd.sqrt(costs[row]) if root else costs[row]
                            if banded:
                                cell = where((low <= slant) & (slant <= high), cell, math.inf)
                                slant = slant - 1
                            up = cells.hard_total(cell, diagonal, up, lefts[row])
                            diagonal, lefts[row] = lefts[row], up
                        if last_row < _ROWS - 1:
                            for row in range(_ROWS - 1):
                                up = lefts[row] if row == last_row else up
                        store(totals, j * width, up)

                for lane in range(count):
                    out[sequence, first_lane + lane] += totals[(y_lengths[lane] - 1) * width + lane]
        buffer[0] = 0  # Numba frees an array after its last mention, whatever points into it.

    return solve_block
