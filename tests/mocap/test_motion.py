import json
import math
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from torchgait import FileError, Motion, read_motion
from torchgait.mocap import Skeleton, synthetic
from torchgait.mocap.kinematics import CHANNEL_KINDS, torch_positions

FIXTURE = Path(__file__).parents[1] / "fixtures" / "motion-v1.npz"


def columns(skeleton, joint):
    return [i for i, (name, _) in enumerate(skeleton.channels) if name == joint]


@pytest.fixture(params=["asf", "bvh"])
def free_skeleton(request):
    """Three joints with tilted axes, and channels of every kind."""
    generator = torch.Generator().manual_seed(0)
    axes = torch.linalg.qr(torch.randn(3, 3, 3, generator=generator, dtype=torch.float64)).Q
    channels = [(joint, kind) for joint in "ac" for kind in CHANNEL_KINDS] + [("b", "ry")]
    offsets = torch.randn(3, 3, generator=generator)
    return Skeleton("abc", (-1, 0, 1), offsets, axes, channels, request.param)


def test_the_torch_and_compiled_kinematics_agree(free_skeleton, device):
    channels = torch.randn(2, 1500, 15, generator=torch.Generator().manual_seed(0))
    with torch.autocast(device.type):
        reference = torch_positions(free_skeleton.chain, channels.flatten(0, 1).to(device))
    assert reference.device.type == device.type
    assert_close(free_skeleton.positions(channels), reference.cpu().view(2, 1500, 3, 3))


def test_kinematics_is_differentiable(free_skeleton, device):
    channels = torch.linspace(-2, 2, 15, dtype=torch.float64, device=device).requires_grad_()
    assert torch.autograd.gradcheck(free_skeleton.positions, channels)


def test_the_same_pose_gives_the_same_rotations(walk):
    wound = walk.channels.clone()
    wound[:, 3:] += math.tau * torch.arange(-29, 30).remainder(7)
    femur = columns(walk.skeleton, "lfemur")
    wound[:, femur] = math.pi + wound[:, femur] * torch.tensor([1, -1, 1])
    other = Motion.from_channels(walk.skeleton, wound, walk.fps)
    assert_close(other.positions, walk.positions, atol=2e-5, rtol=0)
    assert_close(other.rotations, walk.channels[:, 6:], atol=2e-5, rtol=0)
    assert len(walk.skeleton.rotation_names) == 56


def test_half_a_turn_either_way_gives_the_same_rotation(walk):
    channels = torch.zeros(4, 62)
    channels[:, 9] = torch.tensor([1, -1, 3, -5]) * math.pi
    rotations = Motion.from_channels(walk.skeleton, channels, 30).rotations
    assert_close(rotations[:, 3], torch.full((4,), math.pi))


def test_the_mean_skeleton_keeps_mean_lengths(walk):
    a = walk.skeleton
    b = a.transformed(2, torch.tensor([[0, 0, 1], [0, 1, 0], [-1, 0, 0]]))
    mean = Skeleton.mean([a, b])
    assert_close(mean.offsets.norm(dim=1), 1.5 * a.offsets.norm(dim=1))
    half = math.sqrt(0.5)
    assert_close(mean.axes[5], mean.axes.new_tensor([[half, 0, half], [0, 1, 0], [-half, 0, half]]))
    assert_close(walk.on(Skeleton.mean([a, a])).positions, walk.positions)
    assert_close(walk.on(mean).positions, mean.positions(walk.channels))
    with pytest.raises(ValueError, match="no mean"):
        Skeleton.mean([a, replace(a, convention="bvh")])


def test_a_skeleton_survives_json_and_pickle(walk):
    again = Skeleton.from_dict(json.loads(json.dumps(walk.skeleton.to_dict())))
    assert torch.equal(walk.on(again).positions, walk.positions)
    assert torch.equal(pickle.loads(pickle.dumps(walk)).positions, walk.positions)


@pytest.mark.parametrize(
    "change",
    [{"parents": (-1, 2, 1)}, {"joint_names": "aab"}, {"channels": [("a", "sx")]}, {"axes": [1]}],
)
def test_a_bad_skeleton_is_refused(free_skeleton, change):
    with pytest.raises(ValueError, match=r"parents|joint_names|channel|axes"):
        replace(free_skeleton, **change)


@pytest.mark.parametrize("fps", [10, 24, 30, 100])
def test_resampling_keeps_time(fps, device):
    times = torch.arange(31, device=device) / 30
    motion = Motion(times[:, None, None].expand(31, 1, 3), ["a"], 30).resample(fps)
    assert motion.fps == fps
    assert_close(motion.positions[:, 0, 0], torch.arange(fps + 1, device=device) / fps)


def test_resampled_angles_take_the_short_way(walk):
    jumpy = walk.channels.clone()
    jumpy[::2, 6:] += math.tau
    jumpy[::3, 3:6] = math.pi + jumpy[::3, 3:6] * torch.tensor([1, -1, 1])
    fast = Motion.from_channels(walk.skeleton, jumpy, 30).resample(75)
    straight = Motion(walk.positions, walk.joint_names, 30).resample(75)
    assert_close(fast.positions, straight.positions, atol=0.01, rtol=0)


def test_slices_and_the_flat_view(walk):
    part = walk[4:20:2]
    assert (len(part), part.fps, part.duration) == (8, 15, 8 / 15)
    assert torch.equal(part.sequence, walk.positions[4:20:2].reshape(8, 93))
    with pytest.raises(ValueError, match="none of"):
        walk[1000:]


@pytest.mark.parametrize(
    ("shape", "names", "fps", "problem"),
    [
        ((4, 6), "ab", 30, "frames, joints, 3"),
        ((0, 2, 3), "ab", 30, "not empty"),
        ((4, 2, 3), "abc", 30, "has 2 joints"),
        ((4, 2, 3), "aa", 30, "twice"),
        ((4, 2, 3), "ab", math.nan, "fps"),
    ],
)
def test_a_bad_motion_is_refused(shape, names, fps, problem):
    with pytest.raises(ValueError, match=problem):
        Motion(np.zeros(shape), list(names), fps)


def test_saving_loses_nothing(walk, tmp_path, device):
    walk.save(tmp_path / "angles.npz")
    assert torch.equal(read_motion(tmp_path / "angles.npz").rotations, walk.rotations)
    huge = Motion(1000 * walk.positions.to(device).double(), walk.joint_names, 29.97)
    huge.save(tmp_path / "plain.NPZ")
    again = read_motion(tmp_path / "plain.NPZ")
    assert (again.joint_names, again.fps, again.skeleton) == (walk.joint_names, 29.97, None)
    assert_close(again.positions, huge.positions.cpu(), atol=0, rtol=0)
    with pytest.raises(FileError, match=r"\.npz"):
        walk.save(tmp_path / "walk.bvh")


def test_positions_edited_in_a_saved_file_win_over_its_angles(tmp_path):
    arrays = dict(np.load(FIXTURE))
    np.savez(tmp_path / "edited.npz", **arrays | {"positions": arrays["positions"] + 1})
    edited = read_motion(tmp_path / "edited.npz")
    assert edited.skeleton is None
    assert_close(edited.positions, read_motion(FIXTURE).positions + 1)


def test_the_first_format_version_opens():
    motion = read_motion(FIXTURE)
    assert (motion.fps, motion.rotations.shape) == (30, (3, 56))
    assert motion.skeleton.matches(synthetic.Person(0).skeleton)
    assert_close(motion.positions, torch.from_numpy(np.load(FIXTURE)["positions"]))


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"format_version": 2}, "upgrade torchgait"),
        ({"joint_names": np.array(["a", None], object)}, "pickled"),
        ({"joint_names": [1, 2]}, "needs joint_names"),
        ({"joint_names": ["a"]}, "has 2 joints"),
        ({"positions": np.array([1, np.nan])[:, None, None] * np.ones((2, 2, 3))}, r"\[1\].*NaN"),
        ({"fps": 0}, "fps must be"),
        ({"fps": None}, "--fps"),
        ({"positions": None}, "is no motion"),
    ],
)
def test_a_bad_archive_is_refused(tmp_path, change, problem):
    arrays = {"positions": np.ones((2, 2, 3)), "joint_names": ["a", "b"], "fps": 30} | change
    np.savez(tmp_path / "bad.npz", **{k: v for k, v in arrays.items() if v is not None})
    with pytest.raises(FileError, match=rf"bad\.npz: .*{problem}"):
        read_motion(tmp_path / "bad.npz")
