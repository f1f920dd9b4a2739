from itertools import combinations, pairwise

import pytest
import torch

from torchgait.mocap import Rig, synthetic


def test_recordings_depend_on_the_seed_alone():
    few, more = (synthetic.recordings(people, 1, 1, 1, fps=30) for people in (1, 2))
    assert [recording.name for recording in more] == ["walk_01", "run_01", "walk_01", "wave_01"]
    assert torch.equal(few[1].motion.positions, more[1].motion.positions)
    other = synthetic.recordings(1, 1, 1, 1, fps=30, seed=1)
    assert not torch.equal(other[0].motion.positions[0], few[0].motion.positions[0])


@pytest.mark.parametrize("index", range(4))
def test_cycles_run_between_peaks_of_the_left_ankles_lead(index):
    walk = synthetic.Person(index).walk(cycles=4, take=index)
    rig = Rig.detect(walk.motion.joint_names)
    left, right, root = rig.locate(
        walk.motion.positions, ["left_ankle", "right_ankle", "root"]
    ).unbind(1)
    assert len(walk.cycles) == 4
    assert all(a[1] == b[0] for a, b in pairwise(walk.cycles))
    for start, stop in walk.cycles:
        stride = root[stop] - root[start]
        lead = (left - right)[start - 20 : start + 21] @ stride
        assert abs(int(lead.argmax()) - 20) <= 2
        assert 0.9 < (stop - start) / 120 < 1.5
        assert 1 < stride.norm() < 1.9


def test_people_are_recognisable_but_not_trivially():
    walks = synthetic.recordings(people=10, walks=3, cycles=1, others=0, fps=30)
    cycles = [walk.motion[slice(*walk.cycles[0])].rotations.T[None] for walk in walks]
    templates = torch.cat([torch.nn.functional.interpolate(c, 20, mode="linear") for c in cycles])
    nearest = torch.cdist(templates.flatten(1), templates.flatten(1)).fill_diagonal_(1e9).argmin(1)
    assert 0.5 < (nearest // 3 == torch.arange(30) // 3).float().mean() < 1


def test_activities_start_from_standing_and_then_part():
    person, middles = synthetic.Person(0), []
    for activity in synthetic.ACTIVITIES:
        positions = person.perform(activity, seconds=2, fps=60).motion.positions
        assert 0 < positions[..., 1].min() < 0.04
        assert positions.diff(dim=0).norm(dim=2).max() < 0.25
        assert positions[:40, :, 1].std(0).max() < 0.03
        middles.append(positions[80:160, :, 1])
    assert min((a - b).abs().max() for a, b in combinations(middles, 2)) > 0.2


def test_an_unknown_activity_lists_the_known_ones():
    with pytest.raises(ValueError, match="walk, run, wave"):
        synthetic.Person(0).perform("fly")
