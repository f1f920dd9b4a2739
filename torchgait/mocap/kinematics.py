"""Forward kinematics, and Euler angles that depend on the pose alone."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

ROTATIONS = ("rx", "ry", "rz")
SHIFTS = ("tx", "ty", "tz", "l")
CHANNEL_KINDS = ROTATIONS + SHIFTS


class Chain(NamedTuple):
    """A skeleton with each joint's constants in that joint's own axes. -1 marks no channel.

    With G a joint's axes in the world, p its position and t its translation:

        H = G[parent] @ frames[j]
        G = H @ turn 0 @ turn 1 @ turn 2
        p = p[parent] + H @ t + (G if swung[j] else H) @ (lengths[j] + l) * directions[j]
    """

    parents: np.ndarray  # (J,)
    frames: np.ndarray  # (J, 3, 3)
    lengths: np.ndarray  # (J,)
    directions: np.ndarray  # (J, 3)
    swung: np.ndarray  # (J,)
    turn_axes: np.ndarray  # (J, 3), outermost first
    turn_columns: np.ndarray  # (J, 3)
    shift_columns: np.ndarray  # (J, 4) of tx, ty, tz and l

    @classmethod
    def build(
        cls,
        parents: Sequence[int],
        offsets: Tensor,
        axes: Tensor,
        channels: Sequence[tuple[int, str]],
        convention: str,
    ) -> "Chain":
        """Lay out a skeleton whose channels are given as `(joint index, kind)`."""
        joints, parent_of, own = len(parents), np.array(parents), axes.numpy()
        above = np.concatenate([own, np.eye(3)[None]])[parent_of]
        bones = np.einsum("jab,ja->jb", own, offsets.numpy())
        lengths = np.linalg.norm(bones, axis=1)
        turn_axes, turn_columns = np.full((2, joints, 3), -1)
        shift_columns = np.full((joints, 4), -1)
        turns = [0] * joints
        for column, (joint, kind) in list(enumerate(channels))[:: -1 if convention == "asf" else 1]:
            if kind in SHIFTS:
                shift_columns[joint, SHIFTS.index(kind)] = column
            else:
                turn_axes[joint, turns[joint]] = ROTATIONS.index(kind)
                turn_columns[joint, turns[joint]] = column
                turns[joint] += 1
        return cls(
            parent_of,
            np.ascontiguousarray(above.transpose(0, 2, 1) @ own),
            lengths,
            np.ascontiguousarray(bones / np.where(lengths > 0, lengths, 1)[:, None]),
            (parent_of >= 0) & (convention == "asf"),
            turn_axes,
            turn_columns,
            shift_columns,
        )


def forward_kinematics(chain: Chain, channels: Tensor) -> Tensor:
    """Return positions `(..., J, 3)` for channels `(..., C)`, by the fastest route that fits."""
    flat = channels.reshape(channels.shape[:-1].numel(), channels.shape[-1])
    if flat.is_cpu and not flat.requires_grad:
        from torchgait.mocap.compiled import compiled_positions

        positions = compiled_positions(chain, flat)
    else:
        positions = torch_positions(chain, flat)
    return positions.reshape(*channels.shape[:-1], len(chain.parents), 3)


def torch_positions(chain: Chain, channels: Tensor) -> Tensor:
    """Return positions `(N, J, 3)` for channels `(N, C)` on any device, with gradients.

    There is no matrix product here, so neither TF32 nor autocast can change the result.
    """
    values = channels.T.contiguous()
    cos, sin = values.cos(), values.sin()
    frames = torch.from_numpy(chain.frames).to(values)[..., None, None]
    directions = torch.from_numpy(chain.directions).to(values)[..., None, None]
    # Axes are held as (axis, coordinate, N). The world is joint -1.
    axes = {-1: torch.eye(3).to(values)[..., None].expand(3, 3, len(channels))}
    places = {-1: values.new_zeros(3, len(channels))}
    for joint, parent in enumerate(chain.parents.tolist()):
        before = (frames[joint] * axes[parent][:, None]).sum(0)
        turned = list(before)
        for axis, column in zip(chain.turn_axes[joint], chain.turn_columns[joint], strict=True):
            if column >= 0:
                a, b, c, s = (axis + 1) % 3, (axis + 2) % 3, cos[column], sin[column]
                turned[a], turned[b] = c * turned[a] + s * turned[b], c * turned[b] - s * turned[a]
        axes[joint] = torch.stack(turned)
        along = (directions[joint] * (axes[joint] if chain.swung[joint] else before)).sum(0)
        places[joint] = places[parent] + chain.lengths[joint].item() * along
        for way, column in zip([*before, along], chain.shift_columns[joint], strict=True):
            if column >= 0:
                places[joint] = places[joint] + values[column] * way
    return torch.stack([places[joint].T for joint in range(len(chain.parents))], 1)


def canonical_channels(chain: Chain, channels: Tensor) -> Tensor:
    """Return channels `(T, C)` with angles within half a turn, the middle of three in a quarter."""
    result = _wrapped(chain, channels)
    triples = _triples(chain)
    angles = result[:, triples]
    beyond = angles[..., 1:2].abs() > math.pi / 2
    if beyond.any():
        result[:, triples] = torch.where(beyond, _wrap(_twin(angles)), angles)
    return result


def blend_channels(chain: Chain, start: Tensor, end: Tensor, weight: Tensor) -> Tensor:
    """Go `weight` `(T, 1)` of the way between channels `(T, C)`, each joint by its short way."""
    step = _wrapped(chain, end - start)
    triples = _triples(chain)
    direct, by_twin = step[:, triples], _wrap(_twin(end[:, triples]) - start[:, triples])
    shorter = by_twin.abs().sum(2, keepdim=True) < direct.abs().sum(2, keepdim=True)
    step[:, triples] = torch.where(shorter, by_twin, direct)
    return start + weight * step


def _triples(chain: Chain) -> Tensor:
    return torch.from_numpy(chain.turn_columns[chain.turn_columns[:, 2] >= 0])


def _twin(angles: Tensor) -> Tensor:
    """Return the other three angles `(..., 3)` that make the same rotation."""
    return math.pi + angles * angles.new_tensor([1, -1, 1])


def _wrapped(chain: Chain, channels: Tensor) -> Tensor:
    is_angle = np.isin(np.arange(channels.shape[1]), chain.turn_columns)
    return torch.where(torch.from_numpy(is_angle).to(channels.device), _wrap(channels), channels)


def _wrap(angles: Tensor) -> Tensor:
    # The seam lies just past half a turn, so that rounding cannot part 180 from -180 degrees.
    return angles - math.tau * (angles / math.tau - 1e-5).round()
