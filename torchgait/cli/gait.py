"""`torchgait gait`: extract cycles, evaluate methods, learn a classifier and classify a walk."""

import json
import sys
from collections.abc import Iterable
from dataclasses import asdict
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from torchgait.cli.options import (
    DeviceOption,
    FpsOption,
    JointOption,
    SeedOption,
    SkeletonOption,
    SkipBrokenOption,
    UnitOption,
    UpOption,
    joint_mapping,
)
from torchgait.errors import FileError
from torchgait.tables import printable

if TYPE_CHECKING:
    from torchgait.gait import Classifier, Cycles, Gallery

app = typer.Typer(help="Recognise people by their gait.", no_args_is_help=True)


class ProtocolName(str, Enum):
    recording = "recording"
    paper = "paper"


class SetupName(str, Enum):
    homogeneous = "homogeneous"
    heterogeneous = "heterogeneous"


def _finding(help: str, *flags: str) -> Any:
    return typer.Option(*flags, help=help, rich_help_panel="Finding cycles")


DataArgument = Annotated[
    Path,
    typer.Argument(
        metavar="DIR|CYCLES", help="A folder DIR/<person>/<recording>, or the output of extract."
    ),
]
OutputOption = Annotated[Path, typer.Option("--output", "-o", help="The file to write.")]
JsonOption = Annotated[Path | None, typer.Option("--json", help="Also write the result as JSON.")]
MinCyclesOption = Annotated[int, typer.Option(help="Drop people with fewer gait cycles.")]
ClassifierOption = Annotated[
    Path | None, typer.Option(help="The output of learn. A file from enroll holds its own.")
]
ThresholdOption = Annotated[
    float | None, _finding("The largest DTW distance to the exemplar. Default: 0.3.")
]
ExemplarOption = Annotated[
    Path | None, _finding("A model walk or gait cycle. Default: the mean of the walking in DIR.")
]
PrecutOption = Annotated[bool, _finding("Each file is one gait cycle already.", "--precut")]
OwnBodiesOption = Annotated[
    bool, _finding("Use the positions of ASF/AMC data, without the mean skeleton.", "--own-bodies")
]
RateOption = Annotated[
    float | None, _finding("Resample cycles to this rate. Default: the most common in DIR.")
]
CycleLengthOption = Annotated[
    int | None, _finding("Frames per cycle, for methods that need one length. Default: 1.25 s.")
]

_READING = ("fps", "unit", "up", "skeleton")
_FINDING = ("threshold", "exemplar", "precut", "own_bodies", "rate", "cycle_length")


@app.command()
def extract(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="DIR/<person>/<recording>.")],
    output: OutputOption,
    threshold: ThresholdOption = None,
    exemplar: ExemplarOption = None,
    precut: PrecutOption = False,
    own_bodies: OwnBodiesOption = False,
    rate: RateOption = None,
    cycle_length: CycleLengthOption = None,
    like: Annotated[Path | None, _finding("Repeat the preprocessing of this classifier.")] = None,
    fps: FpsOption = None,
    unit: UnitOption = None,
    up: UpOption = None,
    skeleton: SkeletonOption = None,
    joint: JointOption = None,
    skip_broken: SkipBrokenOption = False,
) -> None:
    """Find the gait cycles in a folder of recordings, and store them."""
    from torchgait.gait import Classifier
    from torchgait.storage import check_outputs

    check_outputs([output], [folder, exemplar, like, skeleton])
    cycles = _cycles(folder, context, None if like is None else Classifier.load(like))
    cycles.save(output)
    print(cycles.table())
    print(f"\n{len(cycles)} gait cycles at {cycles.preprocessing.fps:g} Hz are in {output}")


@app.command()
def evaluate(
    context: typer.Context,
    data: DataArgument,
    methods: Annotated[
        str | None, typer.Option(help="Names, such as mmc-br,slda-jc. Default: all that can run.")
    ] = None,
    protocol: Annotated[
        ProtocolName,
        typer.Option(help="Keep recordings whole, or split them by cycle as the paper does."),
    ] = ProtocolName.recording,
    setup: Annotated[
        SetupName, typer.Option(help="Evaluate on the people learned from, or on others.")
    ] = SetupName.homogeneous,
    learning_people: Annotated[
        int | None, typer.Option(help="People to learn from, if heterogeneous. Default: half.")
    ] = None,
    evaluation_people: Annotated[
        int | None, typer.Option(help="People to evaluate on. Default: all that are left.")
    ] = None,
    repeats: Annotated[int, typer.Option(help="How often the folds are drawn anew.")] = 3,
    min_cycles: MinCyclesOption = 10,
    json_file: JsonOption = None,
    csv_file: Annotated[Path | None, typer.Option("--csv", help="Also write tidy CSV.")] = None,
    paper_csv: Annotated[
        Path | None, typer.Option(help="Also write CSV in the layout of the paper's Table 1.")
    ] = None,
    resume: Annotated[
        Path | None, typer.Option(help="A folder that keeps finished work, to go on from later.")
    ] = None,
    seed: SeedOption = 0,
    device: DeviceOption = None,
    threshold: ThresholdOption = None,
    exemplar: ExemplarOption = None,
    precut: PrecutOption = False,
    own_bodies: OwnBodiesOption = False,
    rate: RateOption = None,
    cycle_length: CycleLengthOption = None,
    fps: FpsOption = None,
    unit: UnitOption = None,
    up: UpOption = None,
    skeleton: SkeletonOption = None,
    joint: JointOption = None,
    skip_broken: SkipBrokenOption = False,
) -> None:
    """Score gait recognition methods by nested cross-validation. Runs under torchrun too."""
    from torchgait import distributed, gait
    from torchgait.gait.methods import get_method
    from torchgait.storage import check_outputs, write_text

    names = None if methods is None else methods.replace(",", " ").split()
    chosen = None if names is None else [get_method(name) for name in names]
    with distributed.torchrun_group():
        if distributed.is_main():
            check_outputs([json_file, csv_file, paper_csv], [data, exemplar, skeleton])
        report = gait.evaluate(
            _cycles(data, context),
            chosen,
            protocol=protocol.value,
            setup=setup.value,
            learning_people=learning_people,
            evaluation_people=evaluation_people,
            repeats=repeats,
            min_cycles=min_cycles,
            seed=seed,
            resume=resume,
            device=device,
        )
        if not distributed.is_main():
            return
    print(report)
    forms = [
        (json_file, report.to_json),
        (csv_file, report.to_csv),
        (paper_csv, report.to_paper_layout),
    ]
    for path, render in forms:
        if path is not None:
            write_text(path, render())


@app.command()
def learn(
    context: typer.Context,
    data: DataArgument,
    method: Annotated[str, typer.Option(help="The method's name, such as slda-jc.")],
    output: OutputOption,
    min_cycles: MinCyclesOption = 10,
    seed: SeedOption = 0,
    device: DeviceOption = None,
    threshold: ThresholdOption = None,
    exemplar: ExemplarOption = None,
    precut: PrecutOption = False,
    own_bodies: OwnBodiesOption = False,
    rate: RateOption = None,
    cycle_length: CycleLengthOption = None,
    fps: FpsOption = None,
    unit: UnitOption = None,
    up: UpOption = None,
    skeleton: SkeletonOption = None,
    joint: JointOption = None,
    skip_broken: SkipBrokenOption = False,
) -> None:
    """Learn a classifier from gait cycles, and store it."""
    from torchgait import gait
    from torchgait.gait.methods import get_method
    from torchgait.gait.report import dropped_remark
    from torchgait.storage import check_outputs

    chosen = get_method(method)
    check_outputs([output], [data, exemplar, skeleton])
    cycles = _cycles(data, context)
    classifier = gait.learn(cycles, chosen, min_cycles=min_cycles, seed=seed, device=device)
    classifier.save(output)
    if classifier.dropped:
        print(printable(dropped_remark(classifier.dropped, min_cycles)))
    print(f"{chosen.name}, learned from {len(classifier.people)} people, is in {output}")


@app.command()
def enroll(
    context: typer.Context,
    data: DataArgument,
    gallery: Annotated[Path, typer.Option(help="The gallery file to add to, or to start.")],
    classifier: ClassifierOption = None,
    device: DeviceOption = None,
    precut: PrecutOption = False,
    fps: FpsOption = None,
    unit: UnitOption = None,
    up: UpOption = None,
    skeleton: SkeletonOption = None,
    skip_broken: SkipBrokenOption = False,
) -> None:
    """Add people to a stored gallery, without learning again."""
    from torchgait.gait import Gallery
    from torchgait.storage import check_outputs

    check_outputs([gallery], [data, classifier, skeleton])
    if gallery.exists():
        known = _stored_gallery(gallery, classifier, device)
    else:
        known = Gallery(_classifier(classifier, device))
    added = known.add_all(_cycles(data, context, known.classifier))
    known.save(gallery)
    print(f"Added {added} gait cycles. {gallery} now holds {len(known.people)} people.")


@app.command()
def classify(
    context: typer.Context,
    probe: Annotated[Path, typer.Argument(help="A recording of somebody walking.")],
    gallery: Annotated[
        Path, typer.Option(help="The known people: a folder, or the output of extract or enroll.")
    ],
    classifier: ClassifierOption = None,
    false_accept_rate: Annotated[
        float, typer.Option(help='The share of strangers that may get a name instead of "unknown".')
    ] = 0.01,
    json_file: JsonOption = None,
    device: DeviceOption = None,
    precut: Annotated[bool, _finding("The probe is one gait cycle already.", "--precut")] = False,
    fps: FpsOption = None,
    unit: UnitOption = None,
    up: UpOption = None,
    skeleton: SkeletonOption = None,
    skip_broken: SkipBrokenOption = False,
) -> None:
    """Rank the people in a gallery by how much they walk like the probe."""
    from torchgait import gait
    from torchgait.gait.gallery import FORMAT
    from torchgait.mocap import Recording, read_motion
    from torchgait.storage import check_outputs, write_text

    check_outputs([json_file], [probe, gallery, classifier, skeleton])
    motion = read_motion(probe, **{name: context.params[name] for name in _READING})
    _tell(f"{probe}: {note}" for note in motion.assumed)
    if not gallery.is_dir() and FORMAT.matches(gallery):
        known = _stored_gallery(gallery, classifier, device)
    else:
        known = gait.Gallery(_classifier(classifier, device))
        # The options describe the probe, and a gallery folder only as far as reading it goes.
        options = {name: context.params[name] for name in (*_READING, "skip_broken")}
        known.add_all(_read_cycles(gallery, options if gallery.is_dir() else {}, known.classifier))
    recording = Recording("probe", probe.stem, motion, probe)
    cycles = gait.extract([recording], precut=precut, like=known.classifier.preprocessing)
    result = known.identify(cycles, false_accept_rate=false_accept_rate)
    print(result)
    if json_file is not None:
        write_text(json_file, json.dumps(asdict(result), indent=1) + "\n")


def _cycles(data: Path, context: typer.Context, like: "Classifier | None" = None) -> "Cycles":
    """Return the cycles in a folder or file, as the command's shared options describe them."""
    names = (*_READING, *_FINDING, "joint", "skip_broken")
    return _read_cycles(data, {name: context.params.get(name) for name in names}, like)


def _read_cycles(data: Path, options: dict[str, Any], like: "Classifier | None") -> "Cycles":
    from torchgait import gait
    from torchgait.mocap import read_folder

    given = {k: v for k, v in options.items() if v is not None and v is not False and v != ()}
    if not data.is_dir():
        cycles = gait.Cycles.load(data)
        if given:
            option = f"--{next(iter(given)).replace('_', '-')}"
            raise FileError(data, f"holds extracted cycles, so {option} comes too late")
        return cycles
    folder = read_folder(
        data, **{k: v for k, v in given.items() if k in (*_READING, "skip_broken")}
    )
    _tell(folder.notes)
    cycles = gait.extract(
        folder,
        joints=joint_mapping(given.get("joint")),
        like=None if like is None else like.preprocessing,
        **{name: value for name, value in given.items() if name in _FINDING},
    )
    _tell([*str(cycles.preprocessing.rig).splitlines(), *cycles.notes[len(folder.notes) :]])
    return cycles


def _classifier(path: Path | None, device: str | None) -> "Classifier":
    from torchgait.gait import Classifier

    if path is None:
        raise ValueError("--classifier is needed, unless --gallery is a file from enroll")
    return Classifier.load(path, device=device)


def _stored_gallery(path: Path, classifier: Path | None, device: str | None) -> "Gallery":
    from torchgait.gait import Gallery
    from torchgait.storage import fingerprint

    gallery = Gallery.load(path, device=device)
    own = fingerprint(*gallery.classifier.state())
    if classifier is not None and fingerprint(*_classifier(classifier, device).state()) != own:
        raise FileError(path, f"was made with another classifier than {classifier}")
    return gallery


def _tell(notes: Iterable[str]) -> None:
    from torchgait import distributed

    if distributed.is_main():
        for note in notes:
            print(printable(note), file=sys.stderr)
