"""The way back through a strip: from the kept shares to the alignment, and on to the outputs.

The alignment, d value / d cost, is negligible far from the best paths. Only the steps where it is
not are visited.
"""

from typing import Any

from torchgait.distances.kernels.cpu import simd
from torchgait.distances.kernels.cpu.cells import NEGLIGIBLE
from torchgait.distances.kernels.cpu.simd import inlined, load, offset, routine, store, where
from torchgait.distances.kernels.cpu.strips import (
    COST,
    DIAGONAL,
    HEIGHT,
    LEFT,
    STEP_SIZE,
    UP,
    Scratch,
    Strip,
    Table,
    y_position,
)
from torchgait.distances.kernels.problem import Cost

ALIGNMENT = DIAGONAL
"""A step's alignment replaces a share that has been used."""


@routine
def unwind(strip: Strip, steps: Any, flow: Any, first_fed: int, is_last: bool) -> Any:
    """Turn the shares of a strip, cut after its last step that matters, into its alignment.

    `flow[j]` is what reaches column j of the bottom row from below, none of it before `first_fed`.
    It is replaced by what reaches the strip above. Return the first step with any alignment, and
    the first and last column that the strip above is fed in.
    """
    zero = to_up = to_diagonal = simd.zeros(flow, HEIGHT)
    to_left = zero
    if is_last:
        to_left = where(simd.absolute(simd.lane_numbers(zero) - (strip.height - 1)) < 1, 1, zero)
    first_step, first_out, last_out = 0, -1, -1
    for step in range(strip.steps - 1, -2, -1):
        column, kept = strip.first_column + step, offset(steps, step * STEP_SIZE)
        alignment = to_left + simd.shift_down(to_up, flow[column - HEIGHT + 1])
        matters = NEGLIGIBLE < alignment  # noqa: SIM300
        to_up, to_left, to_diagonal = to_diagonal, zero, zero
        if step >= 0:  # At the band's edge, one more step lets the last diagonal move out.
            alignment = where(matters, alignment, 0)
            to_up = to_up + alignment * load(kept, UP, zero)
            to_left = alignment * load(kept, LEFT, zero)
            to_diagonal = alignment * load(kept, DIAGONAL, zero)
            store(kept, ALIGNMENT, alignment)
        flow[column] = simd.lane(to_up, 0)
        if flow[column] > NEGLIGIBLE:
            first_out, last_out = column, max(last_out, column)
        if column < first_fed and not simd.any_lane(NEGLIGIBLE < alignment + to_up):  # noqa: SIM300
            first_step = step + 1
            break
    return first_step, first_out, last_out


@inlined
def _pull(half_difference: Any, weight: Any, manhattan: bool) -> Any:
    if manhattan:
        return where(half_difference < 0, 0 - weight, where(half_difference <= 0, 0, weight))
    return half_difference * weight


@routine
def add_gradients(
    table: Table,
    scratch: Scratch,
    strip: Strip,
    steps: Any,
    first_step: int,
    x_out: Any,
    y_sums: Any,
) -> None:
    """Write the gradient of the strip's rows of x, and add to y's, laid out as `y_reversed`."""
    zero, manhattan = simd.zeros(steps, HEIGHT), table.cost == Cost.MANHATTAN
    for step in range(first_step, first_step if manhattan else strip.steps):
        kept = offset(steps, step * STEP_SIZE)
        weight, cost = load(kept, ALIGNMENT, zero) * 4, load(kept, COST, zero)
        if table.cost == Cost.EUCLIDEAN:
            weight = where(cost <= 0, 0, weight / (cost * 2))
        store(kept, ALIGNMENT, weight)
    for channel in range(table.channels):
        # Halves cannot overflow when subtracted, so a weight of 0 always gives 0.
        half_x = load(scratch.x_strip, channel * HEIGHT, zero) * 0.5
        start = channel * scratch.y_pitch + y_position(table, strip.first_column)
        y, sums = offset(scratch.y_reversed, start), offset(y_sums, start)
        by_row = by_column = zero
        for step in range(first_step, strip.steps):
            weight = load(steps, step * STEP_SIZE + ALIGNMENT, zero)
            pull = _pull(half_x - load(y, -step, zero) * 0.5, weight, manhattan)
            by_row = by_row + pull
            # A column moves down one lane a step, and is complete when it leaves the last.
            sums[HEIGHT - step] -= simd.lane(by_column, HEIGHT - 1)
            by_column = simd.shift_up(by_column, 0) + pull
        store(sums, 1 - strip.steps, load(sums, 1 - strip.steps, zero) - by_column)
        store(scratch.x_strip, channel * HEIGHT, by_row)
    for row in range(strip.height):
        frame = offset(x_out, (strip.first_row + row) * table.frame_size)
        for channel in range(table.channels):
            frame[channel] = scratch.x_strip[channel * HEIGHT + row]


@routine
def write_y_gradient(table: Table, scratch: Scratch, y_sums: Any, y_out: Any) -> None:
    for j in range(table.m):
        sums, frame = offset(y_sums, y_position(table, j)), offset(y_out, j * table.frame_size)
        for channel in range(table.channels):
            frame[channel] = sums[channel * scratch.y_pitch]


@routine
def write_cells(
    strip: Strip, steps: Any, first_step: int, dense: Any, width: int, runs: Any, as_runs: bool
) -> None:
    """Write the alignment to a dense table of `width` columns, or as each row's run of columns."""
    for row in range(strip.height):
        i = strip.first_row + row
        for step in range(first_step, strip.steps):
            alignment = steps[step * STEP_SIZE + ALIGNMENT + row]
            j = strip.first_column + step - row
            if alignment > 0 and j >= 0:
                if not as_runs:
                    dense[i * width + j] = alignment
                    continue
                if runs[2 * i + 1] == 0:
                    runs[2 * i] = j
                runs[2 * i + 1] = j + 1
