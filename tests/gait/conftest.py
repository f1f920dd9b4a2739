from dataclasses import replace

import pytest
import torch

from torchgait import gait
from torchgait.mocap import Motion, Rig, synthetic

KINECT = {
    "Hip-Center": "root",
    "Spine": "spine",
    "Shoulder-Center": "neck",
    "Head": "head",
} | {
    f"{part}-{side}": f"{side}_{part}".lower()
    for side in ("Left", "Right")
    for part in ("Shoulder", "Elbow", "Wrist", "Hand", "Hip", "Knee", "Ankle", "Foot")
}


@pytest.fixture(scope="session")
def walks():
    """Six synthetic people, with three walks of four cycles each, as ASF/AMC data at 30 Hz."""
    return synthetic.recordings(people=6, walks=3, cycles=4, others=0, fps=30)


@pytest.fixture(scope="session")
def cycles(walks):
    return gait.extract(walks)


@pytest.fixture(scope="session")
def as_kinect():
    """Return a function that gives recordings a Kinect's joints, at 30 Hz and with jitter."""

    def convert(recordings, jitter=0.0):
        generator = torch.Generator().manual_seed(0)
        converted = []
        for recording in recordings:
            motion = recording.motion.resample(30)
            joints = Rig.detect(motion.joint_names).locate(motion.positions, list(KINECT.values()))
            joints = joints + jitter * torch.randn(joints.shape, generator=generator)
            converted.append(replace(recording, motion=Motion(joints, KINECT, 30)))
        return converted

    return convert
