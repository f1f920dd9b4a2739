"""Draw the pictures in docs/images from synthetic people: python docs/make_images.py"""

import io
from pathlib import Path

import torch
from matplotlib import pyplot
from matplotlib.figure import Figure
from PIL import Image

import torchgait as tg
from torchgait import hmp, viz
from torchgait.mocap import synthetic

IMAGES = Path(__file__).parent / "images"
FPS = 25
OVERVIEW_METHODS = ["slda-jc", "mmc-jc", "kumar", "raw-jc", "dikovski", "ball", "random"]


def save(figure: Figure, name: str) -> None:
    """Write a PNG file with a palette, which is a third of the size."""
    file = io.BytesIO()
    figure.savefig(file, dpi=130, bbox_inches="tight")
    picture = Image.open(file).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
    picture.save(IMAGES / name, optimize=True)


def two_walks() -> tuple[torch.Tensor, torch.Tensor]:
    """Return the joint angles of two people's strides, of which the second slows down."""
    first, second = (synthetic.Person(i).walk(cycles=2, fps=120).motion.rotations for i in (0, 3))
    pace = torch.linspace(0, 1, 110)
    frames = (pace + 0.13 * torch.sin(torch.pi * pace)) * (len(second) - 1)
    return first[::4], second[frames.long()]


def main() -> None:
    recordings = synthetic.recordings(fps=FPS)
    dataset = hmp.load_dataset(recordings, joints="body", past_frames=12, future_frames=50)
    train, test = dataset.windows("train", stride=8), dataset.windows("test", stride=12)
    modes = hmp.fit_modes(
        train.past,
        train.future,
        max_epochs=5,
        dimensions=2,
        recordings=train.recordings,
        threshold=hmp.suggest_threshold(train.past, share=0.08),
    )
    multimodal = hmp.find_multimodal(test.past, modes.threshold)
    query = int(modes.valid_modes(test.past, test.future, multimodal).sum(1).argmax())
    past, truths = test.past[query], test.future[multimodal[query]]
    (pred,) = hmp.baselines.nearest_neighbours(past[None], train.past, train.future, samples=20)
    body = {"fps": FPS, "joint_names": dataset.joint_names}
    viz.animate_predictions(past, pred, test.future[query], samples=1, **body).save(
        IMAGES / "predictions.gif"
    )

    figure = pyplot.figure(figsize=(11.5, 7), layout="constrained")
    panels = figure.subfigures(2, 2, wspace=0.03, hspace=0.04, height_ratios=[4, 5]).flat
    warping, recognition, the_map, examples = (panel.add_subplot() for panel in panels)
    viz.plot_alignment(*two_walks(), names=("steady", "slowing"), ax=warping)
    viz.plot_cmc(tg.gait.evaluate(recordings, OVERVIEW_METHODS), ax=recognition)
    viz.plot_modes(modes, past, pred, truths, ax=the_map)
    viz.animate_modes(modes, past, truths, limit=3, **body).plot(7, ax=examples)
    for ax, title in [
        (warping, "DTW aligns the knees of two walkers"),
        (recognition, "Gait recognition methods compared"),
        (the_map, "Predictions among the motion modes of MMCM"),
        (examples, "Three valid futures of one past"),
    ]:
        ax.figure.suptitle(title, x=0.02, ha="left", weight="bold")
    figure.supxlabel("All people are synthetic.", x=0.99, ha="right", size="small", color="grey")
    save(figure, "overview.png")

    save(viz.plot_precision_recall(tg.gait.evaluate(recordings)).figure, "precision-recall.png")
    mixed = synthetic.Person(0).perform("walk", "run", seconds=5).motion
    save(viz.plot_cycles(mixed).figure, "cycles.png")


if __name__ == "__main__":
    main()
