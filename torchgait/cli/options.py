"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

DeviceOption = Annotated[
    str | None,
    typer.Option(help="Where to compute, such as cpu or cuda:1. Default: CUDA if there."),
]
SeedOption = Annotated[int, typer.Option(help="Seed of everything random.")]
ReportOption = Annotated[
    Path | None, typer.Option(metavar="FILE.html", help="Also write one self-contained page.")
]

_READING = "Reading motion files"
FpsOption = Annotated[
    float | None,
    typer.Option(
        help="Frames per second. Needed for text files with no time column. Default for AMC: 120.",
        rich_help_panel=_READING,
    ),
]
UnitOption = Annotated[
    str | None,
    typer.Option(
        help="The files' length unit: m, cm, mm, in, cmu, or metres per unit. Default: judged "
        "from the body.",
        rich_help_panel=_READING,
    ),
]
UpOption = Annotated[
    str | None,
    typer.Option(
        help="The files' up axis, such as y, z or -y. Default: judged from the body.",
        rich_help_panel=_READING,
    ),
]
SkeletonOption = Annotated[
    Path | None,
    typer.Option(
        help="The ASF file of all AMC files. Default: the one beside them.",
        rich_help_panel=_READING,
    ),
]
SkipBrokenOption = Annotated[
    bool,
    typer.Option(
        "--skip-broken",
        help="List the files that cannot be read and go on without them.",
        rich_help_panel=_READING,
    ),
]
JointOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="PART=NAME",
        help="The joint at a body part, such as left_knee=KneeL. May be repeated.",
        rich_help_panel=_READING,
    ),
]


def joint_mapping(pairs: list[str] | None) -> dict[str, str] | None:
    """Return the values of `--joint` as a mapping from body part to joint name."""
    if not pairs:
        return None
    if bad := [pair for pair in pairs if "=" not in pair]:
        raise ValueError(f"--joint takes PART=NAME, such as left_knee=KneeL, got {bad[0]!r}")
    return {part.strip(): name.strip() for part, name in (pair.split("=", 1) for pair in pairs)}


# How motion-prediction data is cut into windows, in `hmp fit` and `hmp score`.
ProtocolOption = Annotated[
    str | None, typer.Option(help="h36m, amass, humaneva, or motions (the default for a folder).")
]
ThresholdOption = Annotated[
    float | None, typer.Option(help="Last poses closer than this share their futures.")
]
PastFramesOption = Annotated[int | None, typer.Option(help="Observed frames of a window.")]
FutureFramesOption = Annotated[int | None, typer.Option(help="Predicted frames of a window.")]
RateOption = Annotated[float | None, typer.Option(help="Frame rate to resample recordings to.")]
TestPeopleOption = Annotated[
    str | None, typer.Option(help="People to hold out, such as 07,35. Default: a seeded quarter.")
]
JointsOption = Annotated[
    str | None, typer.Option(help="Joints of a motion folder: all, body, or names, root first.")
]
SegmentsOption = Annotated[
    Path | None, typer.Option(help="A segments_test.csv that lists the test windows.")
]
