"""Bringing a recording to metres with y up, judged from the body where a file does not say."""

import math

import numpy as np
import torch
from torch import Tensor

from torchgait.mocap.kinematics import SHIFTS
from torchgait.mocap.motion import Motion
from torchgait.mocap.rigs import Rig

UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "cmu": 0.0254 / 0.45}
_UNIT_WORDS = {
    "m": "metres",
    "cm": "centimetres",
    "mm": "millimetres",
    "in": "inches",
    "cmu": "CMU units of 0.0564 m",
}
# Thigh plus shank, in metres. No length in a file falls into two of these ranges.
_LEG_RANGES = {
    "m": (0.3, 1.5),
    "cm": (0.42, 1.5),
    "mm": (0.3, 1.5),
    "in": (0.6, 1.05),
    "cmu": (0.6, 1.15),
}
UP_UNKNOWN = "y up, as there is no upright body to judge by"
_BODY_SPAN = (0.9, 2.7)
_JOINTS_OF_A_BODY = 15
_FRAMES_JUDGED = 64
_LEGS = [f"{side}_{part}" for part in ("hip", "knee", "ankle") for side in ("left", "right")]
_SHOULDERS = ("left_shoulder", "right_shoulder")

# Rotations that take each axis to y. None is a mirror image, so left stays left.
_UP_TO_Y = {
    "y": [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    "-y": [[1, 0, 0], [0, -1, 0], [0, 0, -1]],
    "z": [[1, 0, 0], [0, 0, 1], [0, -1, 0]],
    "-z": [[1, 0, 0], [0, 0, -1], [0, 1, 0]],
    "x": [[0, -1, 0], [1, 0, 0], [0, 0, 1]],
    "-x": [[0, 1, 0], [-1, 0, 0], [0, 0, 1]],
}


def metres_per_unit(unit: str | float) -> float:
    """Return the size of a unit given by name or as a number."""
    try:
        size = UNITS.get(str(unit).lower()) or float(unit)
    except (TypeError, ValueError):
        size = math.nan
    if not 1e-9 <= size <= 1e9:
        raise ValueError(f"unit must be {', '.join(UNITS)} or metres per unit, got {unit!r}")
    return size


def check_up(up: str) -> str:
    """Return the name of an axis in its plain form, or raise an error if it is none."""
    axis = str(up).lower().removeprefix("+")
    if axis not in _UP_TO_Y:
        raise ValueError(f"up must be one of {', '.join(_UP_TO_Y)}, got {up!r}")
    return axis


def to_metres_y_up(
    motion: Motion, scale: float | None, up: str | None
) -> tuple[Motion, str | None]:
    """Convert a motion from its file's unit and up axis. Whichever is None is judged.

    Also return the up axis, which is None if it could not be judged and y was kept.
    """
    notes = []
    if scale is None or up is None:
        rig = Rig.detect(motion.joint_names)
        poses = motion[:: -(-len(motion) // _FRAMES_JUDGED)].positions.double()
        leg = _leg_length(rig.locate(poses, _LEGS).numpy()) if rig.has(*_LEGS) else None
        if scale is None:
            scale, note = _unit_from_span(poses) if leg is None else _unit_from_leg(leg)
            notes.append(note)
        if up is None:
            up = None if leg is None else _judge_up(poses * scale, rig)
            notes.append(f"{up} up, judged from the body" if up else UP_UNKNOWN)
    return _converted(motion, scale, up or "y").assuming(notes), up


def _converted(motion: Motion, scale: float, up: str) -> Motion:
    if scale == 1 and up == "y":
        return motion
    rotation = torch.tensor(_UP_TO_Y[up], dtype=motion.data.dtype)
    if motion.skeleton is None:
        turned = motion.positions[..., rotation.abs().argmax(1)].mul_(scale * rotation.sum(1))
        return Motion(turned, motion.joint_names, motion.fps).assuming(motion.assumed)
    factors = [scale if kind in SHIFTS else 1.0 for _, kind in motion.skeleton.channels]
    channels = motion.data * motion.data.new_tensor(factors)
    skeleton = motion.skeleton.transformed(scale, rotation)
    return Motion.from_channels(skeleton, channels, motion.fps).assuming(motion.assumed)


def _leg_length(legs: np.ndarray) -> float | None:
    """Return thigh plus shank from `(T, 6, 3)` joints, or None unless they are shaped like legs."""
    bones = np.linalg.norm(legs[:, :4] - legs[:, 2:], axis=2).reshape(-1, 2, 2)
    thigh, shank = np.median(bones, (0, 2))
    waver = np.median(np.abs(bones - [[thigh], [shank]]))
    hips = np.median(np.linalg.norm(legs[:, 0] - legs[:, 1], axis=1))
    leg = float(thigh + shank)
    return leg if 0.35 * leg < thigh < 0.65 * leg and waver < 0.09 * leg and hips < leg else None


def _unit_from_leg(leg: float) -> tuple[float, str]:
    for unit, (shortest, longest) in _LEG_RANGES.items():
        if shortest <= leg * UNITS[unit] <= longest:
            return UNITS[unit], f"{_UNIT_WORDS[unit]}, judged from the length of the legs"
    raise ValueError(
        f"its legs are {leg:.3g} long, which fits none of the units {', '.join(UNITS)}; "
        "give the metres per unit with --unit"
    )


def _unit_from_span(poses: Tensor) -> tuple[float, str]:
    if poses.shape[1] >= _JOINTS_OF_A_BODY:
        span = float((poses.amax(1) - poses.amin(1)).amax(1).median())
        for unit in ("m", "cm", "mm"):
            if _BODY_SPAN[0] <= span * UNITS[unit] <= _BODY_SPAN[1]:
                return UNITS[unit], f"{_UNIT_WORDS[unit]}, judged from the size of the body"
    return 1.0, "metres, as there is no body to judge the unit by"


def _judge_up(poses: Tensor, rig: Rig) -> str | None:
    """Return the axis along which the body stands in `(T, J, 3)` metres, if there is one."""
    top = rig.locate(poses, _SHOULDERS if rig.has(*_SHOULDERS) else _LEGS[:2]).mean(1)
    feet = rig.locate(poses, _LEGS[4:]).mean(1)
    standing = torch.nn.functional.normalize(top - feet).mean(0)
    axis = int(standing.abs().argmax())
    if standing[axis].abs() < 0.75:
        return None
    sign = standing[axis].sign()
    if axis != 1:
        # The body may be lying in a world with y up: on the floor, or moving head first.
        lowest = torch.stack([poses[..., 1], sign * poses[..., axis]]).amin(2).median(1).values
        floor_in_y, floor_in_axis = lowest.abs() < 0.2
        floor_in_y &= rig.locate(poses, ["root"])[..., 1].median() > 0.04
        drift_in_y, drift_in_axis = feet.amax(0)[[1, axis]] - feet.amin(0)[[1, axis]]
        if drift_in_y < 1 and (drift_in_axis > 1 or (floor_in_y and not floor_in_axis)):
            return None
    return ("" if sign > 0 else "-") + "xyz"[axis]
