"""Scores and data for Lightning runs, with `pytorch_lightning` or `lightning.pytorch`."""

from torchgait.lightning.data import WindowData
from torchgait.lightning.prediction import HMPCallback
from torchgait.lightning.recognition import GaitCallback

__all__ = ["GaitCallback", "HMPCallback", "WindowData"]
