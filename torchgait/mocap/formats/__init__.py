"""One reader for each file format."""

from typing import NamedTuple

from torchgait.mocap.motion import Motion


class Contents(NamedTuple):
    """A motion as a reader found it, with its unit in metres and its up axis if they are known."""

    motion: Motion
    states_rate: bool
    metres: float | None = None
    up: str | None = None
