import pickle
import runpy
import sys

import pytest
import pytorch_lightning as pl

from tests.lightning.toys import MODES
from torchgait.hmp import ModeModel
from torchgait.lightning import HMPCallback


@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
def test_the_lightning_package_is_optional(monkeypatch):
    monkeypatch.setitem(sys.modules, "lightning.pytorch", None)
    assert runpy.run_module("torchgait.lightning.bases")["Callback"].__bases__ == (pl.Callback,)


def test_a_callback_can_be_sent_to_spawned_ranks(package):
    modes = ModeModel.load(MODES)
    copy = pickle.loads(pickle.dumps(HMPCallback(tuple, modes=modes)))
    assert isinstance(copy, package.Callback)
    assert copy.settings["modes"].fingerprint == modes.fingerprint
