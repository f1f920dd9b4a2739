"""Reading a motion file of any format."""

import re
from pathlib import Path

from torchgait.errors import FileError, StrPath
from torchgait.mocap.formats.amc import SkeletonFinder, read_amc
from torchgait.mocap.formats.asf import read_asf
from torchgait.mocap.formats.bvh import read_bvh
from torchgait.mocap.formats.npz import read_npz
from torchgait.mocap.formats.table import read_table
from torchgait.mocap.formats.text import check_file
from torchgait.mocap.motion import Motion, check_fps
from torchgait.mocap.placement import check_up, metres_per_unit, to_metres_y_up

# Of two files with one recording, the earlier format holds more.
SUFFIXES = (".amc", ".bvh", ".npz", ".csv", ".tsv", ".txt")
AMC_FPS = 120.0
CMU_SUBJECTS_AT_60_HZ = (60, 61, 74, 79, 115)


def read_motion(
    path: StrPath,
    *,
    fps: float | None = None,
    unit: str | float | None = None,
    up: str | None = None,
    skeleton: StrPath | None = None,
) -> Motion:
    """Read an `.amc`, `.bvh`, `.npz`, `.csv`, `.tsv` or `.txt` file, in metres with y up.

    What the file leaves open and the arguments do not settle is listed in `motion.assumed`.

    Args:
        path: The file. An `.amc` file finds its `.asf` skeleton beside it.
        fps: The frame rate, in place of the file's. A table with no time column needs it.
        unit: The file's length unit: `"m"`, `"cm"`, `"mm"`, `"in"`, `"cmu"`, or metres per unit.
        up: The file's up axis, such as `"z"` or `"-y"`.
        skeleton: The `.asf` file of an `.amc` file.

    Raises:
        FileError: The file is incomplete or malformed. The message names the line.

    >>> import tempfile
    >>> folder = tempfile.TemporaryDirectory()
    >>> path = Path(folder.name, "wave.csv")
    >>> _ = path.write_text("time,hand_x,hand_y,hand_z\\n0,0,150,0\\n0.04,2,151,0\\n")
    >>> motion = read_motion(path, unit="cm")
    >>> motion.fps, motion.positions[1]
    (25.0, tensor([[0.0200, 1.5100, 0.0000]]))
    >>> folder.cleanup()
    """
    reader = Reader(fps, unit, up, skeleton)
    motion = reader.read(Path(path))
    reader.impose_rate([motion])
    return motion


class Reader:
    """Reads files under one set of options. See `read_motion`."""

    def __init__(
        self, fps: float | None, unit: str | float | None, up: str | None, skeleton: StrPath | None
    ) -> None:
        self._fps = None if fps is None else check_fps(fps)
        self._metres = None if unit is None else metres_per_unit(unit)
        self._up = None if up is None else check_up(up)
        self._skeleton = None if skeleton is None else Path(skeleton)
        self._finder = SkeletonFinder()
        self._some_state_no_rate = False

    def read(self, path: Path) -> Motion:
        """Read one file. It keeps its own rate if it states one."""
        try:
            check_file(path)
            motion, states_rate = self._read(path)
        except FileError:
            raise
        except OSError as error:
            raise FileError(error.filename or path, f"cannot be read: {error.strerror}") from error
        except MemoryError as error:
            raise FileError(path, "cannot be read: it does not fit in memory") from error
        except ValueError as error:
            raise FileError(path, str(error)) from error
        self._some_state_no_rate |= not states_rate
        return motion

    def impose_rate(self, motions: list[Motion]) -> None:
        """Put the given rate in place of stated ones, unless it was meant for files with none."""
        if self._fps is not None and not self._some_state_no_rate:
            for motion in motions:
                motion.fps = self._fps

    def _read(self, path: Path) -> tuple[Motion, bool]:
        suffix = path.suffix.lower()
        if suffix == ".amc":
            return self._read_amc(path)
        if suffix == ".bvh":
            return to_metres_y_up(read_bvh(path), self._metres, self._up), True
        if suffix == ".npz":
            motion, states_rate, converted = read_npz(path, self._fps)
            metres, up = (1.0, "y") if converted else (None, None)
            return to_metres_y_up(motion, self._metres or metres, self._up or up), states_rate
        if suffix in SUFFIXES:
            motion, states_rate, stated_metres = read_table(path, self._fps)
            return to_metres_y_up(motion, self._metres or stated_metres, self._up), states_rate
        hint = "; read the .amc file that goes with it" if suffix == ".asf" else ""
        raise FileError(path, f"is not a motion file ({', '.join(SUFFIXES)}){hint}")

    def _read_amc(self, path: Path) -> tuple[Motion, bool]:
        asf = read_asf(self._skeleton or self._finder.find(path), self._metres)
        channels, stated = read_amc(path, asf)
        fps, notes = self._fps if stated is None else stated, []
        if fps is None:
            trial = re.fullmatch(r"(\d+)_\d+(?:_\d+)?", path.stem)
            slow = trial and int(trial[1]) in CMU_SUBJECTS_AT_60_HZ
            fps, reason = (
                (60.0, "the rate of this CMU subject") if slow else (AMC_FPS, "as AMC has none")
            )
            notes.append(f"a rate of {fps:g} Hz, {reason}")
        motion = Motion.from_channels(asf.skeleton, channels, fps).assuming(notes)
        return to_metres_y_up(motion, 1.0, self._up or "y"), stated is not None
