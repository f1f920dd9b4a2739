"""The settings under which the field's data sets are evaluated."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import torch
from torch import Tensor


@dataclass(frozen=True)
class Protocol:
    """How motions are cut into windows, and which windows share their futures.

    A window is `past_frames` + `future_frames` long at `fps`, or at the recordings' own rate if
    that is None. Test windows start every `stride` frames, and the windows that modes are fitted
    on every `train_stride` frames. `threshold` is the multimodal threshold in metres. `parents`
    is the skeleton, with the root as joint 0.
    """

    name: str
    past_frames: int
    future_frames: int
    fps: float | None
    stride: int
    train_stride: int
    threshold: float | None = None
    up_axis: str = "y"
    parents: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        for name in ("past_frames", "future_frames", "stride", "train_stride"):
            value = getattr(self, name)
            if not isinstance(value, int) or value < 1:
                raise ValueError(f"{name} must be a whole number of at least 1, got {value!r}")
        for name in ("fps", "threshold"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise ValueError(f"{name} must be a positive number, got {value}")
        if self.up_axis not in ("x", "y", "z"):
            raise ValueError(f"up_axis must be x, y or z, got {self.up_axis!r}")

    @property
    def limbs(self) -> Tensor | None:
        """The bones as joint pairs (L, 2), numbered without the root, if `parents` is known.

        As in SkeletonDiffusion, the bones at the root give way to those between its children.
        """
        if self.parents is None:
            return None
        joints = list(enumerate(self.parents))
        around_root = combinations([joint for joint, parent in joints if parent == 0], 2)
        bones = [(parent, joint) for joint, parent in joints if parent > 0]
        return torch.tensor([*around_root, *bones]) - 1


H36M = Protocol(
    "h36m",
    past_frames=25,
    future_frames=100,
    fps=50,
    stride=25,
    train_stride=25,
    threshold=0.5,
    up_axis="z",
    parents=(-1, 0, 1, 2, 0, 4, 5, 0, 7, 8, 9, 8, 11, 12, 8, 14, 15),
)
AMASS = Protocol(
    "amass",
    past_frames=30,
    future_frames=120,
    fps=60,
    stride=120,
    train_stride=120,
    threshold=0.4,
    up_axis="z",
    parents=(-1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19),
)
HUMANEVA = Protocol(
    "humaneva",
    past_frames=15,
    future_frames=60,
    fps=60,
    stride=15,
    train_stride=15,
    threshold=0.5,
    up_axis="z",
    parents=(-1, 0, 1, 2, 3, 1, 5, 6, 0, 8, 9, 0, 11, 12, 1),
)
MOTIONS = Protocol(
    "motions", past_frames=25, future_frames=100, fps=None, stride=25, train_stride=10
)

PROTOCOLS = {protocol.name: protocol for protocol in (H36M, AMASS, HUMANEVA, MOTIONS)}


def get_protocol(protocol: str | Protocol, **changes: Any) -> Protocol:
    """Return a protocol by name, with those `changes` that are not None.

    >>> get_protocol("amass", threshold=None, stride=60).threshold
    0.4
    """
    if not isinstance(protocol, Protocol):
        if str(protocol).lower() not in PROTOCOLS:
            raise ValueError(f"protocol must be one of {', '.join(PROTOCOLS)}, got {protocol!r}")
        protocol = PROTOCOLS[protocol.lower()]
    return replace(protocol, **{key: value for key, value in changes.items() if value is not None})


def _metres(**millimetres: float) -> dict[str, float]:
    return {name: value / 1000 for name, value in millimetres.items()}


# The mean joint step per frame of each class, as hard-coded for CMD in two code bases.
CMD_REFERENCES: Mapping[str, Mapping[str, float]] = {
    "belfusion-h36m": _metres(
        Directions=4.533339,
        Discussion=5.071772,
        Eating=3.968115,
        Greeting=5.925994,
        Phoning=3.590652,
        Photo=4.347639,
        Posing=4.194936,
        Purchases=5.625121,
        Sitting=2.479649,
        SittingDown=3.540609,
        Smoking=3.602172,
        Waiting=4.222596,
        WalkDog=7.066049,
        WalkTogether=6.754175,
        Walking=7.537554,
    ),
    "belfusion-amass": _metres(
        DFaust=4.860275,
        DanceDB=8.159018,
        GRAB=1.774024,
        HUMAN4D=4.391708,
        SOMA=7.596136,
        SSM=5.757871,
        Transitions=8.530070,
    ),
    "comusion-amass": _metres(
        DFaust=4.272213,
        DanceDB=8.289838,
        GRAB=1.614542,
        HUMAN4D=4.560201,
        SOMA=7.548908,
        SSM=5.298484,
        Transitions=7.567680,
    ),
}
