from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

from tests.hmp.modes import stick_figures
from torchgait import gait, hmp
from torchgait.mocap import synthetic

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="session")
def cycles():
    return gait.extract(synthetic.recordings(people=4, walks=3, cycles=4, others=0, fps=30))


@pytest.fixture(scope="session")
def gait_report(cycles):
    return gait.evaluate(cycles, ["random", "ball", "mmc-br"], repeats=2)


@pytest.fixture(scope="session")
def modes():
    return hmp.ModeModel.load(Path(__file__).parents[1] / "fixtures" / "mode-model-v1.safetensors")


@pytest.fixture(scope="session")
def windows():
    """Past, future and activity of 24 stick figures."""
    return stick_figures.windows(24, seed=5)


@pytest.fixture(scope="session")
def hmp_report(windows):
    past, future, activity = windows
    predictions = {"still": hmp.baselines.frozen_pose(past, 20), "exact": future[:, None]}
    scores = {
        name: hmp.score(pred, past, future, threshold=0.5, classes=activity)
        for name, pred in predictions.items()
    }
    return hmp.Report(scores, resamples=50)
