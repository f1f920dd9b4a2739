"""Measurements that several methods share."""

import math

import torch
from torch import Tensor

from torchgait.gait.body import SIDES, Body

_MIDLINE = ("root", "spine", "neck", "head")


def both(*parts: str) -> list[tuple[str, ...]]:
    """Return the parts as named on the left and on the right.

    >>> both("root", "hip")
    [('root', 'left_hip'), ('root', 'right_hip')]
    """
    return [tuple(p if p in _MIDLINE else f"{side}_{p}" for p in parts) for side in SIDES]


def segment_lengths(body: Body) -> Tensor:
    """Return the `(F, 19)` lengths of the segments of the Kinect v1 tree."""
    chains = [
        _MIDLINE,
        *both("neck", "shoulder", "elbow", "wrist", "hand"),
        *both("root", "hip", "knee", "ankle", "foot"),
    ]
    segments = [chain[i : i + 2] for chain in chains for i in range(len(chain) - 1)]
    return torch.stack([body.distance(*segment) for segment in segments], 1)


def leg_angles(body: Body) -> Tensor:
    """Return `(F, 6)` angles: each thigh to the y axis, shank to thigh, and foot to the z axis."""
    angles = [
        angle
        for hip, knee, ankle, foot in both("hip", "knee", "ankle", "foot")
        for angle in (
            body.inclination(knee, hip, "y"),
            math.pi - body.angle(hip, knee, ankle),
            body.inclination(ankle, foot, "z"),
        )
    ]
    return torch.stack(angles, 1)


def stature(body: Body) -> Tensor:
    """Return the length of the bones from head to root, plus the mean from root to foot."""
    left, right = (body.distance(*leg) for leg in both("root", "hip", "knee", "ankle", "foot"))
    return body.distance(*_MIDLINE) + (left + right) / 2


def head_height(body: Body) -> Tensor:
    """Return the height of the head above the lower foot."""
    return body["head"][:, 1] - torch.minimum(body["left_foot"][:, 1], body["right_foot"][:, 1])


def ankle_gap(body: Body) -> Tensor:
    """Return the distance between the ankles."""
    return body.distance("left_ankle", "right_ankle")


def step_length(body: Body) -> Tensor:
    """Return each cycle's largest distance between the feet, as `(N, 1)`."""
    return body.statistics(body.distance("left_foot", "right_foot"), "max")


def walking_speed(body: Body) -> Tensor:
    """Return two steps over the cycle's duration, as `(N, 1)`."""
    return 2 * step_length(body) / body.duration[:, None]
