"""Turn the alignments of a traced wave into gradients, an alignment matrix or paths.

The tiles of a wave share no row or column, and within a tile the same thread makes every addition
to an address. So the atomic operations, which spare a load, always happen in the same order.
"""

import triton
import triton.language as tl

from torchgait.distances.kernels.cuda.cells import EUCLIDEAN, LANES, MANHATTAN, block_costs, kernel
from torchgait.distances.kernels.cuda.tiles import (
    ROWS,
    Layout,
    Tile,
    frames_of,
    has_cells,
    in_band,
    locate,
    share_offset,
    share_slot,
)


@triton.jit
def _load_slab(shares: tl.tensor, layout: Layout, tile: Tile, first_row: tl.tensor) -> tl.tuple:
    """Return `LANES` rows of the tile, its columns, their alignments, and which of them count."""
    rows, columns = first_row + tl.arange(0, LANES), tl.arange(0, LANES * ROWS)
    row, column = rows[:, None], columns[None, :]
    counts = (row < tile.height) & (column < tile.width) & in_band(tile, column - row)
    at = shares + share_slot(layout) + share_offset(column + row // ROWS, row % ROWS, row // ROWS)
    return rows, columns, tl.load(at, counts, 0.0), counts


@kernel
def add_gradients(
    plan: tl.tensor,
    wave: tl.int32,
    first_strip: tl.int32,
    shares: tl.tensor,
    x: tl.tensor,
    y: tl.tensor,
    x_out: tl.tensor,
    y_out: tl.tensor,
    COST: tl.constexpr,
) -> None:
    layout, job, tile = locate(plan, wave, first_strip)
    frames = frames_of(x, y, layout, job, tile)
    outputs = frames_of(x_out, y_out, layout, job, tile)
    first_row = tl.where(has_cells(tile), 0, tile.height)
    while first_row < tile.height:
        rows, columns, weights, _ = _load_slab(shares, layout, tile, first_row)
        x_frame, y_frame = tl.minimum(rows, tile.height - 1), tl.minimum(columns, tile.width - 1)
        if COST == EUCLIDEAN:
            distances = block_costs(frames, (x_frame[:, None],), (y_frame[None, :],), COST)[0]
            weights = tl.where(distances > 0, 2 * weights / distances, 0.0)
        elif COST != MANHATTAN:
            weights *= 4
        # Far from the path, whole slabs have no weight.
        channels = tl.where(tl.max(weights) > 0, layout.channels, 0)
        channel = tl.zeros_like(channels)
        while channel < channels:
            x_offset, y_offset = channel * layout.x_stride, channel * layout.y_stride
            x_values = tl.load(frames[0] + x_offset + x_frame[:, None])
            y_values = tl.load(frames[1] + y_offset + y_frame[None, :])
            if COST == MANHATTAN:
                pulls = tl.where(x_values > y_values, weights, -weights)
                pulls = tl.where(x_values == y_values, 0.0, pulls)
            else:  # The difference of halves cannot overflow, so a weight of 0 gives 0.
                pulls = weights * (0.5 * x_values - 0.5 * y_values)
            x_at, y_at = outputs[0] + x_offset + rows, outputs[1] + y_offset + columns
            tl.atomic_add(x_at, tl.sum(pulls, 1), rows < tile.height, sem="relaxed")
            tl.atomic_add(y_at, -tl.sum(pulls, 0), columns < tile.width, sem="relaxed")
            channel += 1
        first_row += LANES


@kernel
def write_alignments(
    plan: tl.tensor,
    wave: tl.int32,
    first_strip: tl.int32,
    shares: tl.tensor,
    out: tl.tensor,
    out_stride: tl.int64,
) -> None:
    layout, job, tile = locate(plan, wave, first_strip)
    first_row = tl.where(has_cells(tile), 0, tile.height)
    while first_row < tile.height:
        rows, columns, alignments, counts = _load_slab(shares, layout, tile, first_row)
        row_starts = out + (job.x_start + tile.top + rows) * out_stride + tile.left
        tl.store(row_starts[:, None] + columns[None, :], alignments, counts)
        first_row += LANES


@kernel
def write_paths(
    plan: tl.tensor, wave: tl.int32, first_strip: tl.int32, shares: tl.tensor, spans: tl.tensor
) -> None:
    layout, job, tile = locate(plan, wave, first_strip)
    first_row = tl.where(has_cells(tile), 0, tile.height)
    while first_row < tile.height:
        rows, columns, alignments, _ = _load_slab(shares, layout, tile, first_row)
        start = tl.min(tl.where(alignments > 0, columns[None, :], tile.width), 1)
        stop = tl.max(tl.where(alignments > 0, columns[None, :] + 1, 0), 1)
        at = spans + 2 * (job.x_start + tile.top + rows)
        # Waves come from right to left, so a row's last start is its first column.
        tl.store(at, tile.left + start, stop > 0)
        tl.atomic_max(at + 1, tile.left + stop, stop > 0, sem="relaxed")
        first_row += LANES
