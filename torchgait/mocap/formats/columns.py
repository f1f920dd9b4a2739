"""Finding out what the columns of a table hold."""

import csv
import re
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from pathlib import Path

from torchgait.errors import FileError
from torchgait.mocap.formats.text import NoMotion, is_number, quoted
from torchgait.mocap.limits import MAX_SKELETON_BYTES

_SEPARATORS = ";\t,| "
_LINES_BEFORE_THE_TABLE = 100
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)")
_UNIT = re.compile(r"(?i)(.*?)(?:\s*[(\[]\s*(\w+)\s*[)\]]|[_ ](m|cm|mm|s|ms|sec|seconds))?")
_AXIS_LAST = re.compile(r"(?i)(?P<joint>.+?)(?P<gap>[\W_]?)\s*(?P<axis>[xyz])(?:pos|position)?")
_AXIS_FIRST = re.compile(r"(?i)(?P<axis>[xyz])(?P<gap>[\W_]?)\s*(?P<joint>.+)")
_POSITION = re.compile(r"(?i)[\W_]+(?:pos|position)$")
_NOT_POSITION = re.compile(r"(?i)[\W_](?:q|quat|rot|rotation|orientation|vel|velocity|acc)$")
_JOINT = {"joint", "jointname", "jointtype", "name", "bone", "marker", "keypoint", "landmark"}
_TIME = {"time", "t", "timestamp", "seconds", "times", "timems"}
_FRAME = {"frame", "frames", "frameno", "framenumber", "frameindex", "frameidx", "frameid"}
_LONGEST_TITLE = 200


@dataclass
class Columns:
    """Which cells of a row hold what. A row is a frame, or one joint of a frame if `joint` is set.

    Attributes:
        titles: A title for each cell.
        coordinates: The cells of x, y and z, for one joint after another.
        joint_names: The joints of a row that is a whole frame.
        start: The offset of the first row.
    """

    titles: list[str]
    coordinates: list[int]
    joint_names: list[str] = field(default_factory=list)
    joint: int | None = None
    time: int | None = None
    frame: int | None = None
    separator: str = ","
    start: int = 0

    def unit_of(self, cell: int) -> str:
        """Return the unit that a title such as `time (ms)` or `hip_x_mm` states, or else ''."""
        return _split_unit(self.titles[cell])[1]


def split_cells(line: str, separator: str) -> list[str]:
    """Return a line's cells, without quotes, padding or empty cells at the end."""
    text = line.replace("\t", " ").strip() if separator == " " else line.rstrip("\r\n")
    try:
        row = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def line_from(data: bytes, offset: int) -> str:
    """Return the text from `offset` to the end of its line."""
    match = _LINE.match(data, offset)
    return match[0].decode(errors="replace") if match else ""


def find_columns(data: bytes, path: Path) -> Columns:
    """Find the separator and the titles, or else the first `joint;x;y;z` row, below any heading."""
    lines, offset = [], 0
    while len(lines) < _LINES_BEFORE_THE_TABLE and (
        match := _LINE.match(data, offset, MAX_SKELETON_BYTES)
    ):
        lines.append(match)
        offset = match.end()
    texts = [line[0].decode(errors="replace") for line in lines]
    for separator in _SEPARATORS:
        above: list[str] = []
        for index, text in enumerate(texts):
            is_comment = text.lstrip().startswith("#")
            cells = split_cells(text.lstrip("# ") if is_comment else text, separator)
            if len(cells) >= 3 and sum(map(_is_number, cells)) >= 3 and not is_comment:
                if len(cells) == 4 and not _is_number(cells[0]):
                    titles, start = ["joint", "x", "y", "z"], lines[index].start()
                    return Columns(titles, [1, 2, 3], joint=0, separator=separator, start=start)
                break
            below = (
                split_cells(text, separator)
                for text in islice(texts, index + 1, None)
                if text.lstrip()[:1] != "#"
            )
            columns = (
                _from_titles(_merged(above, cells), path, index + 1) if len(cells) >= 3 else None
            )
            if columns and len(first_row := next(filter(None, below), cells)) >= 2:
                if columns.time is not None and not any(
                    map(_is_number, first_row[columns.time :][:1])
                ):
                    columns.time = None  # A date or a clock time.
                columns.separator, columns.start = separator, lines[index].end()
                return columns
            above = cells or above
    raise NoMotion(path, "has neither titles such as hip_x, hip_y, hip_z nor rows of joint;x;y;z")


def _is_number(cell: str) -> bool:
    return is_number(cell.replace(",", ".", 1))


def _split_unit(title: str) -> tuple[str, str]:
    match = _UNIT.fullmatch(title) if len(title) <= _LONGEST_TITLE else None
    return (match[1], (match[2] or match[3] or "").lower()) if match else ("", "")


def _merged(above: list[str], cells: list[str]) -> list[str]:
    """Join titles on two rows, with joints above and x, y and z below."""
    if [cell.lower() for cell in cells].count("x") < 2:
        return cells
    titles, joint = [], ""
    for upper, lower in zip_longest(above, cells, fillvalue=""):
        joint = upper or joint
        titles.append(f"{joint} {lower}" if lower.lower() in ("x", "y", "z") else lower or upper)
    return titles


def _from_titles(titles: list[str], path: Path, line: int) -> Columns | None:
    bare = [_split_unit(title)[0] for title in titles]
    words = [re.sub(r"[\W_]|(?:pos|position)(?=[\W_]*[xyz]$)", "", title.lower()) for title in bare]

    def first(choices: set[str]) -> int | None:
        return next((cell for cell, word in enumerate(words) if word in choices), None)

    time, frame, joint = first(_TIME), first(_FRAME), first(_JOINT)
    if joint is not None and all(words.count(axis) == 1 for axis in "xyz"):
        return Columns(titles, [words.index(axis) for axis in "xyz"], [], joint, time, frame)
    joints = max(_joints(bare, _AXIS_LAST), _joints(bare, _AXIS_FIRST), key=len)
    whole = {
        name: axes
        for name, axes in joints.items()
        if sorted(axis for axis, _ in axes) == ["x", "y", "z"]
    }
    if not whole:
        return None
    for name in (name for name in joints if name not in whole):
        raise FileError(path, f"the joint {quoted(name)} needs one column each of x, y and z", line)
    coordinates = [cell for axes in whole.values() for _, cell in sorted(axes)]
    return Columns(titles, coordinates, list(whole), None, time, frame)


def _joints(titles: list[str], pattern: re.Pattern[str]) -> dict[str, list[tuple[str, int]]]:
    """Return each joint's axes and their cells. A lone word such as `index` is no joint."""
    joints: dict[str, list[tuple[str, int]]] = {}
    set_apart = set()
    for cell, title in enumerate(titles):
        if (match := pattern.fullmatch(title)) and not _NOT_POSITION.search(match["joint"]):
            name = _POSITION.sub("", match["joint"]).strip()
            joints.setdefault(name, []).append((match["axis"].lower(), cell))
            set_apart.update([name] if match["gap"] else [])
    return {name: axes for name, axes in joints.items() if len(axes) > 1 or name in set_apart}
