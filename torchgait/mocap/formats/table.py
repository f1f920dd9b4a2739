"""Tables of joint positions: a row for each frame, or a row for each joint of each frame."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from torchgait.errors import FileError
from torchgait.mocap.formats import Contents
from torchgait.mocap.formats.columns import Columns, find_columns, line_from, split_cells
from torchgait.mocap.formats.text import line_at, not_a_number, quoted, read_text, round_rate
from torchgait.mocap.limits import MAX_JOINTS, MAX_POINTS, check_size, max_frames
from torchgait.mocap.motion import Motion
from torchgait.mocap.placement import UNITS

# A row that starts with one of these is no comment.
_SPREADSHEET_ERROR = re.compile(rb"#(?<![^\r\n]#)(?:N/A|NV|[A-Z/0]+[!?]|#+)(?=[,;\t][-\d])")
_LONGEST_GAP_SECONDS = 0.2
_MILLISECOND_STEPS = (2, 200)


@dataclass(frozen=True)
class _Rows:
    """The numbers of a table, and where in the file each row is."""

    path: Path
    data: bytes
    columns: Columns
    values: np.ndarray  # The coordinates, then the time, then the frame number.
    labels: np.ndarray
    starts: np.ndarray

    def label(self, row: int) -> str:
        cells = split_cells(line_from(self.data, self.starts[row]), self.columns.separator)
        return "".join(cells[self.columns.joint :][:1])

    def error(self, row: int | np.integer, problem: str) -> FileError:
        return FileError(self.path, problem, line_at(self.data, self.starts[row]))


def read_table(path: Path, fps: float | None) -> Contents:
    """Read a motion. `fps` is the rate to use if the table has no times."""
    data = read_text(path)
    columns = find_columns(data, path)
    check_size(path, 0, len(columns.joint_names))
    if lost := _SPREADSHEET_ERROR.search(data, columns.start):
        raise FileError(path, not_a_number(quoted(lost[0].decode())), line_at(data, lost.start()))
    rows = _scan(data, columns, path)
    names = columns.joint_names or _joints_of_rows(rows)
    rows_per_frame = 1 if columns.joint_names else len(names)
    check_size(path, len(rows.values) // rows_per_frame, len(names))
    positions = rows.values[:, :-2].astype(np.float32).reshape(-1, len(names), 3)
    times, frames = rows.values[::rows_per_frame, -2:].T

    notes: list[str] = []
    timed = columns.time is not None and len(times) > 1 and _seconds_per_tick(times, columns, notes)
    if timed:
        positions, fps = _evenly_spaced(positions, (times - times[0]) * timed, rows, notes)
    elif columns.frame is not None and len(frames) > 1:
        steps = np.diff(frames)
        if (wrong := (steps <= 0) | (steps != steps.min(initial=np.inf, where=steps > 0))).any():
            at = wrong.argmax() + 1
            raise rows.error(
                at * rows_per_frame, f"frame {frames[at]:g} follows frame {frames[at - 1]:g}"
            )
    if fps is None:
        raise FileError(path, "has no column of times in seconds; give the frame rate with --fps")
    units = {columns.unit_of(cell) for cell in columns.coordinates} & set(UNITS)
    if len(units) > 1:
        raise FileError(path, f"has columns in different units: {', '.join(sorted(units))}")
    metres = UNITS[units.pop()] if units else None
    return Contents(Motion(positions, names, fps).assuming(notes), bool(timed), metres)


def _scan(data: bytes, columns: Columns, path: Path) -> _Rows:
    from torchgait.mocap.formats.scanning import IGNORED, LABEL, Status, scan_cells

    numbers = [*columns.coordinates, columns.time, columns.frame]
    roles = np.full(len(columns.titles), IGNORED)
    for cell, role in [*zip(numbers, range(len(numbers)), strict=True), (columns.joint, LABEL)]:
        if cell is not None:
            roles[cell] = role
    joints = len(columns.joint_names)
    # A number takes two bytes or more, so the file's own size bounds the memory.
    lines = sum(data.count(end) for end in (b"\n", b"\r") if end in data)
    room = min(len(data) // (2 * len(columns.coordinates)), lines)
    room = min(room, max_frames(joints) if joints else MAX_POINTS) + 1
    values, (labels, starts) = np.empty((room, len(numbers))), np.empty((2, room), np.int64)
    # With nothing to count frames by, a row of empty cells may be a frame that was lost.
    counted = (columns.joint, columns.time, columns.frame) != (None, None, None)
    status, offset, rows, cell = scan_cells(
        np.frombuffer(data, np.uint8),
        columns.start,
        ord(columns.separator),
        roles,
        counted,
        values,
        labels,
        starts,
    )
    if status == Status.DONE:
        if rows == 0:
            raise FileError(path, "has no frames")
        return _Rows(path, data, columns, values[:rows], labels[:rows], starts[:rows])
    line = line_at(data, offset)
    if status == Status.TOO_MANY_FRAMES:
        check_size(path, rows, max(joints, 1), line)
    cells = split_cells(line_from(data, starts[min(rows, room - 1)]), columns.separator)
    value, title = (quoted("".join(row[cell : cell + 1])) for row in (cells, columns.titles))
    problems = {
        Status.BAD_NUMBER: f"{value} under {title} is not a usable number",
        Status.MIXED_DECIMALS: f"{value} under {title} changes the decimal mark",
        Status.WRONG_COUNT: f"this row has {cell} cells, but needs {len(roles)}",
        Status.EMPTY_ROW: "this row is empty; delete it if no frame is missing here",
        Status.TOO_MANY_FRAMES: "has more rows than the limit",
    }
    raise FileError(path, problems[status], line)


def _joints_of_rows(rows: _Rows) -> list[str]:
    """Return the first frame's joints, and check that every frame has them in the same order."""
    labels = rows.labels
    repeats = np.flatnonzero(labels[1 : MAX_JOINTS + 1] == labels[0])
    joints = int(repeats[0]) + 1 if len(repeats) else len(labels)
    check_size(rows.path, 0, joints)
    names = [rows.label(row) for row in range(joints)]
    for row, name in enumerate(names):
        if not name:
            raise rows.error(row, "this row names no joint")
        if name in names[:row]:
            frame = f"the frame that begins with {quoted(names[0])}"
            raise rows.error(row, f"{quoted(name)} is there twice in {frame}")
    if (wrong := labels != np.resize(labels[:joints], len(labels))).any():
        row = int(wrong.argmax())
        found, due = quoted(rows.label(row)), quoted(names[row % joints])
        raise rows.error(row, f"{found} stands where {due} is due, by the first frame's order")
    if left := len(labels) % joints:
        raise rows.error(-1, f"the last frame is incomplete: it lacks {quoted(names[left])}")
    if rows.columns.frame is not None:
        frames = rows.values[:, -1].reshape(-1, joints)
        if (wrong := frames != frames[:, :1]).any():
            raise rows.error(
                wrong.argmax(), "the frame number changes before the frame is complete"
            )
    return names


def _seconds_per_tick(times: np.ndarray, columns: Columns, notes: list[str]) -> float | None:
    """Return the unit of the time column, or None if it holds a count or an unknown unit."""
    assert columns.time is not None
    stated, step = columns.unit_of(columns.time), np.median(np.diff(times))
    if stated:
        return {"ms": 1e-3, "s": 1.0, "sec": 1.0, "seconds": 1.0}.get(stated)
    if _MILLISECOND_STEPS[0] <= step <= _MILLISECOND_STEPS[1]:
        notes.append("times in milliseconds, judged from their steps")
        return 1e-3
    return 1.0 if step < 1 else None


def _evenly_spaced(
    positions: np.ndarray, times: np.ndarray, rows: _Rows, notes: list[str]
) -> tuple[np.ndarray, float]:
    """Return the frames and their rate. Where frames were dropped, interpolate."""
    steps = np.diff(times)
    usual = np.median(steps)
    if (wrong := (steps < 1e-6) | (steps > max(_LONGEST_GAP_SECONDS, 1.75 * usual))).any():
        at = wrong.argmax()
        problem = f"time moves by {steps[at]:.3g} s here, and by {usual:.3g} s in most frames"
        raise rows.error((at + 1) * (len(rows.values) // len(times)), problem)
    wobble = np.abs(times - np.linspace(0, times[-1], len(times))).max()
    if steps.max() <= 1.75 * usual and wobble <= 0.6 * usual:
        return positions, round_rate(len(steps) / times[-1], 4 * wobble / times[-1] + 1e-6)
    fps = round_rate(1 / steps[steps <= 1.5 * usual].mean(), 1)
    frames = round(times[-1] * fps) + 1
    if frames > 2 * len(times):
        raise FileError(rows.path, f"has times for under half of its frames at {fps:.4g} Hz")
    places = np.interp(np.arange(frames) / fps, times, np.arange(len(times)))
    before = places.astype(int).clip(max=len(steps) - 1)
    weight = (places - before).astype(np.float32)[:, None, None]
    notes.append("straight paths between frames, as the times are uneven")
    return (1 - weight) * positions[before] + weight * positions[before + 1], fps
