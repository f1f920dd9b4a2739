"""What synthetic people do, as joint angles over one repetition."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from torchgait.mocap.synthetic.body import CHANNELS, SIDED

HARMONICS = 5
LIFT, SPEED, TURN = range(len(CHANNELS), len(CHANNELS) + 3)
COLUMNS = {f"{joint} {kind}": column for column, (joint, kind) in enumerate(CHANNELS)}
COLUMNS |= {"lift": LIFT, "speed": SPEED, "turn": TURN}


def spectrum(curves: Mapping[str, Sequence[complex]], lag: float) -> np.ndarray:
    """Lay out curves, each given by its harmonics, as `(HARMONICS + 1, columns)`.

    A limb's bone with no side stands for the left one and, mirrored and `lag` repetitions
    later, for the right one.
    """
    table = np.zeros((HARMONICS + 1, len(COLUMNS)), complex)
    delay = np.exp(-2j * np.pi * lag * np.arange(HARMONICS + 1))
    for name, harmonics in curves.items():
        values = np.pad(harmonics, (0, HARMONICS + 1 - len(harmonics)))
        if name.split()[0] in SIDED:
            table[:, COLUMNS[f"l{name}"]] += values
            table[:, COLUMNS[f"r{name}"]] += values * delay * (1 if name.endswith("x") else -1)
        else:
            table[:, COLUMNS[name]] += values
    return table


def sample(table: np.ndarray, phase: np.ndarray) -> np.ndarray:
    """Return a spectrum's curves `(T, columns)` at phases `(T,)`, counted in repetitions."""
    return (np.exp(2j * np.pi * phase[:, None] * np.arange(HARMONICS + 1)) @ table).real


@dataclass(frozen=True)
class Activity:
    """A repeated movement, as key values evenly spaced over `seconds`.

    Angles are in degrees. A negative `rx` swings a hanging bone forwards, and a positive `rz`
    swings it to the left. `lift` is the feet's height in metres, `speed` is in metres per
    second and `turn` in degrees per second.
    """

    seconds: float
    keys: Mapping[str, Sequence[float]]
    lag: float = 0.0

    @cached_property
    def spectrum(self) -> np.ndarray:
        """The smooth periodic curves through the key values."""
        curves = {}
        for name, keys in self.keys.items():
            harmonics = np.fft.rfft(keys) / len(keys)
            harmonics[1 : (len(keys) + 1) // 2] *= 2
            curves[name] = list(harmonics)
        return spectrum(curves, self.lag)


STANDING = Activity(
    1.0, {"humerus rz": [7], "radius rx": [-12], "fingers rx": [-8], "tibia rx": [2]}
)

# Walking and running start as the left heel lands.
MOVEMENTS = {
    "walk": Activity(
        1.12,
        {
            "femur rx": [-23, -20, -11, -1, 9, 16, 11, -6, -21, -25],
            "femur rz": [0, -4, -3, -1, 3, 3],
            "tibia rx": [3, 15, 13, 6, 4, 9, 34, 57, 47, 14],
            "foot rx": [0, 5, -4, -8, -11, -7, 15, 8, 0, -1],
            "toes rx": [-5, 0, 0, 0, -5, -22, -25, -5, -3, -5],
            "humerus rx": [17, 2, -15, 2],
            "radius rx": [-4, -9, -24, -11],
            "root ry": [-4, 0, 4, 0],
            "root rz": [0, 3, 0, -3],
            "lowerback rx": [3],
            "lowerback rz": [0, -3.5, 0, 3.5],
            "thorax ry": [7, 0, -7, 0],
            "upperneck ry": [-3, 0, 3, 0],
            "speed": [1.3],
        },
        lag=0.5,
    ),
    "run": Activity(
        0.7,
        {
            "femur rx": [-32, -26, -8, 12, 17, 5, -18, -38, -47, -41],
            "tibia rx": [20, 42, 36, 20, 38, 78, 104, 96, 60, 24],
            "foot rx": [-3, -18, -14, 16, 24, 16, 6, -2, -4, -3],
            "humerus rx": [35, 8, -25, 8],
            "radius rx": [-62, -72, -92, -76],
            "lowerback rx": [11],
            "root ry": [-5, 0, 5, 0],
            "thorax ry": [14, 0, -14, 0],
            "lift": [0.01, 0, 0, 0.05, 0.07] * 2,
            "speed": [3.0],
        },
        lag=0.5,
    ),
    "wave": Activity(
        0.8, {"rhumerus rx": [-125], "rhumerus rz": [-45, -15], "rradius rx": [-25, -50]}
    ),
    "squat": Activity(
        2.2,
        {
            "femur rx": [0, -95],
            "tibia rx": [0, 115],
            "foot rx": [0, -24],
            "lowerback rx": [0, 32],
            "humerus rx": [-10, -110],
        },
    ),
    "jump": Activity(
        1.3,
        {
            "femur rx": [-5, -35, -60, -15, -5, -12, -50, -25],
            "tibia rx": [5, 45, 80, 18, 8, 15, 68, 32],
            "foot rx": [0, -12, -22, 20, 30, 15, -20, -8],
            "lowerback rx": [2, 18, 30, 8, -3, 2, 20, 10],
            "humerus rx": [0, 30, 35, -80, -150, -110, -40, -10],
            "lift": [0, 0, 0, 0.08, 0.3, 0.1, 0, 0],
        },
    ),
    "kick": Activity(
        1.6,
        {
            "rfemur rx": [0, 8, -50, -85, -45, -5],
            "rtibia rx": [3, 45, 90, 8, 60, 20],
            "lowerback rx": [0, -14],
            "humerus rz": [10, 45],
        },
    ),
    "punch": Activity(
        1.0,
        {
            "humerus rx": [-35, -88, -40, -25],
            "radius rx": [-100, -5, -95, -115],
            "thorax ry": [0, -22, 0, 22],
            "femur rx": [-14],
            "tibia rx": [22],
            "foot rx": [-8],
        },
        lag=0.5,
    ),
    "bow": Activity(
        2.6, {"lowerback rx": [0, 55], "upperback rx": [0, 22], "humerus rx": [0, -70]}
    ),
    "jacks": Activity(
        1.1,
        {
            "humerus rz": [5, 150],
            "femur rz": [0, 19],
            "femur rx": [-16, -2, -14, -2],
            "tibia rx": [28, 4, 24, 4],
            "lift": [0, 0.08, 0, 0.08],
        },
    ),
}
ACTIVITIES = tuple(MOVEMENTS)
