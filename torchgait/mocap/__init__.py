"""Motion capture: skeletons, motions, their files, and synthetic people."""

from torchgait.mocap import synthetic
from torchgait.mocap.cmu import download_cmu
from torchgait.mocap.folder import MotionFolder, Recording, read_folder
from torchgait.mocap.motion import Motion
from torchgait.mocap.reading import read_motion
from torchgait.mocap.rigs import PARTS, Rig
from torchgait.mocap.skeleton import Skeleton
from torchgait.mocap.writing import write_folder

__all__ = [
    "PARTS",
    "Motion",
    "MotionFolder",
    "Recording",
    "Rig",
    "Skeleton",
    "download_cmu",
    "read_folder",
    "read_motion",
    "synthetic",
    "write_folder",
]
