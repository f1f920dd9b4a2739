"""One pair at a time: the table is cut into strips of rows, with one row in each vector lane.

Lane l runs l steps behind lane 0, so at step t it is in column `first_column` + t - l and all of
its predecessors are done. A strip hands the next one its bottom row, the border.
"""

import math
from typing import Any, NamedTuple

from torchgait.distances.kernels.cpu import cells, simd
from torchgait.distances.kernels.cpu.simd import inlined, load, offset, routine, store, where
from torchgait.distances.kernels.problem import Cost

HEIGHT = 32
# What a step can keep, one vector each: its cost, and the shares of its three predecessors.
COST, DIAGONAL, UP, LEFT, STEP_SIZE = range(0, 5 * HEIGHT, HEIGHT)
STEPS_PER_TILE = 64
_Y_MARGIN = HEIGHT + 4


class Table(NamedTuple):
    """One pair and one group of channels. Cells with `low` <= j - i <= `high` count."""

    x: Any
    y: Any
    frame_size: int
    channels: int
    n: int
    m: int
    low: int
    high: int
    cost: int
    soft: bool
    softness: cells.Softness


class Scratch(NamedTuple):
    """Pointers into one thread's memory."""

    x_strip: Any
    """(channels, HEIGHT)."""
    y_reversed: Any
    """(channels, `y_pitch`): one load gives every lane its frame."""
    y_pitch: int
    border_pitch: int


class Strip(NamedTuple):
    first_row: int
    height: int
    first_column: int
    steps: int


@inlined
def strip_of(table: Table, number: int) -> Strip:
    first_row = number * HEIGHT
    height = min(HEIGHT, table.n - first_row)
    first_column = max(0, first_row + table.low)
    last_column = min(table.m - 1, first_row + height - 1 + table.high)
    return Strip(first_row, height, first_column, last_column - first_column + height)


@inlined
def y_pitch_for(m: int) -> int:
    # An odd number of cache lines keeps the channels out of each other's cache sets.
    return ((m + 2 * _Y_MARGIN + 15) // 16 | 1) * 16


@inlined
def y_position(table: Table, column: int) -> int:
    return table.m + _Y_MARGIN - 1 - column


@routine
def fill(pointer: Any, count: int, value: float) -> None:
    """Set at least `count` elements, in whole vectors."""
    vector = simd.zeros(pointer, HEIGHT) + value
    for index in range(0, count, HEIGHT):
        store(pointer, index, vector)


@routine
def stage_y(table: Table, scratch: Scratch) -> None:
    fill(scratch.y_reversed, table.channels * scratch.y_pitch, 0.0)
    for block in range(0, table.m, HEIGHT):
        for channel in range(table.channels):
            row = offset(scratch.y_reversed, channel * scratch.y_pitch)
            for j in range(block, min(block + HEIGHT, table.m)):
                row[y_position(table, j)] = table.y[j * table.frame_size + channel]


@routine
def stage_x(table: Table, scratch: Scratch, strip: Strip) -> None:
    frames = offset(table.x, strip.first_row * table.frame_size)
    for channel in range(table.channels):
        store(scratch.x_strip, channel * HEIGHT, simd.zeros(frames, HEIGHT))
        for row in range(strip.height):
            scratch.x_strip[channel * HEIGHT + row] = frames[row * table.frame_size + channel]


@inlined
def _sum_channels(table: Table, scratch: Scratch, column: int, out: Any, manhattan: bool) -> None:
    """Do four steps together, which fills the pipelines and loads x once for all of them."""
    zero = a = b = c = d = simd.zeros(out, HEIGHT)
    y = offset(scratch.y_reversed, y_position(table, column))
    for channel in range(table.channels):
        x, at = load(scratch.x_strip, channel * HEIGHT, zero), channel * scratch.y_pitch
        a = cells.add_channel(a, x - load(y, at, zero), manhattan)
        b = cells.add_channel(b, x - load(y, at - 1, zero), manhattan)
        c = cells.add_channel(c, x - load(y, at - 2, zero), manhattan)
        d = cells.add_channel(d, x - load(y, at - 3, zero), manhattan)
    store(out, 0, a)
    store(out, STEP_SIZE, b)
    store(out, 2 * STEP_SIZE, c)
    store(out, 3 * STEP_SIZE, d)


@routine
def _write_costs(
    table: Table, scratch: Scratch, strip: Strip, column: int, steps: int, out: Any
) -> None:
    """Write the costs of the `steps` steps from the one where lane 0 is in `column`."""
    zero = simd.zeros(out, HEIGHT)
    if table.cost == Cost.GIVEN:
        for step in range(steps):
            store(out, step * STEP_SIZE, zero)
        for row in range(strip.height):
            given = offset(table.x, (strip.first_row + row) * table.frame_size + column - row)
            for step in range(max(0, row - column), min(steps, table.m + row - column)):
                out[step * STEP_SIZE + row] = given[step]
    else:
        manhattan = table.cost == Cost.MANHATTAN
        for step in range(0, steps, 4):
            _sum_channels(table, scratch, column + step, offset(out, step * STEP_SIZE), manhattan)
    if table.cost == Cost.EUCLIDEAN:
        for step in range(steps):
            store(out, step * STEP_SIZE, simd.sqrt(load(out, step * STEP_SIZE, zero)))
    if table.low > -table.n or table.high < table.m:
        lag = simd.lane_numbers(zero) * 2  # Of j - i, behind lane 0.
        for step in range(steps):
            slant = column + step - strip.first_row
            inside = (slant - table.high <= lag) & (lag <= slant - table.low)
            store(out, step * STEP_SIZE, where(inside, load(out, step * STEP_SIZE, zero), math.inf))


@routine
def sweep(
    table: Table, scratch: Scratch, strip: Strip, top: Any, bottom: Any, steps: Any, keep: bool
) -> None:
    """Run a strip from the border `top` and write the border `bottom`.

    A border holds totals, and tags `border_pitch` further on. `top[0]` is above the strip's first
    column, and `bottom[t]` is the last row at step t. With `keep`, `steps` gets every step's cost
    and shares; otherwise it needs room for one tile.
    """
    stage_x(table, scratch, strip)
    zero, tags = simd.zeros(top, HEIGHT), scratch.border_pitch
    left = zero + math.inf, zero + 1
    diagonal = simd.shift_up(left[0], top[-1]), simd.shift_up(left[1], top[tags - 1])
    for start in range(0, strip.steps, STEPS_PER_TILE):
        count = min(STEPS_PER_TILE, strip.steps - start)
        kept = offset(steps, start * STEP_SIZE if keep else 0)
        _write_costs(table, scratch, strip, strip.first_column + start, count, kept)
        for step in range(start, start + count):
            cost = load(kept, COST, zero)
            up = simd.shift_up(left[0], top[step]), simd.shift_up(left[1], top[tags + step])
            if table.soft:
                left, shares = cells.soft_cell(cost, diagonal, up, left, table.softness)
            else:
                left, shares = cells.hard_cell(cost, diagonal, up, left)
            diagonal = up
            if keep:
                store(kept, DIAGONAL, shares[0])
                store(kept, UP, shares[1])
                store(kept, LEFT, shares[2])
            bottom[step] = simd.lane(left[0], strip.height - 1)
            bottom[tags + step] = simd.lane(left[1], strip.height - 1)
            kept = offset(kept, STEP_SIZE)
