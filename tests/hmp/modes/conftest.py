from contextlib import nullcontext
from pathlib import Path

import pytest

from tests.hmp.modes.stick_figures import principal_layout, windows
from torchgait.hmp import ModeModel
from torchgait.hmp.modes import clustering


@pytest.fixture(scope="session")
def fixtures():
    return Path(__file__).parents[2] / "fixtures"


@pytest.fixture(scope="session")
def modes(fixtures):
    """Fitted to `windows(300)`; each activity is one mode."""
    return ModeModel.load(fixtures / "mode-model-v1.safetensors")


@pytest.fixture
def queries():
    """Past, future and activity of 60 figures that `modes` has not seen."""
    return windows(60, seed=1)


@pytest.fixture
def without_umap(monkeypatch):
    """Lay codes out by PCA, so that only test_umap.py waits for umap-learn to compile."""
    monkeypatch.setattr(clustering, "fit_layout", principal_layout)
    monkeypatch.setattr(clustering, "compiling_umap", nullcontext)
