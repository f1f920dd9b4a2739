import io
import re
from dataclasses import replace

import matplotlib
import numpy as np
import pytest
import torch
from matplotlib import pyplot
from matplotlib.figure import Figure

import torchgait as tg
from torchgait import viz
from torchgait.mocap import synthetic

CURVES = [viz.plot_cmc, viz.plot_roc, viz.plot_far_frr, viz.plot_precision_recall]
ODD_NAMES = ["_private", r"$\broken{$", "a$b$c", r"c:\$x", "100%"]


def drawn_text(ax):
    """Return the texts as Matplotlib draws them. Mathtext would come apart into its letters."""
    file = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(file, format="svg")
    return re.findall(r">([^<>]+)</text>", file.getvalue().replace("\N{ZERO WIDTH SPACE}", ""))


def legend(ax):
    return [text.get_text().split()[-1] for text in ax.get_legend().get_texts()]


def look(line):
    return line.get_color(), line.get_linestyle(), line.get_marker()


def renamed(report, names):
    return replace(report, methods=dict.fromkeys(names, report.methods["ball"]))


def test_links_join_the_matched_frames_of_the_liveliest_channel(device):
    x = torch.tensor([[5, 0], [5, 1], [5, 2.0]], device=device, requires_grad=True)
    ax = viz.plot_alignment(x, x[[0, 1, 1, 2]])
    upper, lower = (line.get_ydata() for line in ax.lines)
    assert lower.tolist() == [0, 1, 1, 2]
    assert upper.min() > lower.max()
    expected = [[[i, upper[i]], [j, lower[j]]] for i, j in [(0, 0), (1, 1), (1, 2), (2, 3)]]
    np.testing.assert_allclose(ax.collections[0].get_segments(), expected)


def test_warping_puts_x_along_the_width_and_obeys_the_band():
    x, y = torch.tensor([0.0, 0, 0, 1, 1]), torch.tensor([0.0, 1, 1, 1])
    ax = viz.plot_warping(x, y, gamma=0.1, band=0)
    assert ax.lines[1].get_xydata().tolist() == tg.dtw_path(x, y, band=0).tolist()
    assert tg.dtw_path(x, y, band=0).tolist() != tg.dtw_path(x, y).tolist()
    np.testing.assert_allclose(ax.images[0].get_array().T, tg.soft_dtw_alignment(x, y, 0.1, band=0))


def test_curves_hold_the_reports_numbers(gait_report):
    curves = {name: np.array(values) for name, values in gait_report.methods["ball"].curves.items()}
    cmc, roc, errors, precision = (plot(gait_report, "ball").lines for plot in CURVES)
    np.testing.assert_array_equal(cmc[0].get_data(), [[1, 2, 3, 4], curves["cmc"]])
    np.testing.assert_array_equal(roc[0].get_data(), [curves["far"], 1 - curves["frr"]])
    np.testing.assert_array_equal(precision[0].get_data(), [curves["recall"], curves["precision"]])
    for line, rate in zip(errors, ("far", "frr"), strict=True):
        np.testing.assert_array_equal(line.get_ydata(), curves[rate])
        (marked,) = line.get_xydata()[line.get_markevery()]
        assert marked == pytest.approx([0.5, gait_report.methods["ball"]["eer"]])


@pytest.mark.parametrize("plot", CURVES)
def test_the_legend_starts_with_the_best_and_a_method_keeps_its_look(gait_report, plot):
    assert legend(plot(gait_report)) == ["mmc-br", "ball", "random"]
    assert look(plot(gait_report, ["ball"]).lines[0]) == look(viz.plot_cmc(gait_report).lines[1])


def test_thirty_methods_look_different_and_their_legend_fits(gait_report):
    ax = viz.plot_roc(renamed(gait_report, [f"sedmidubsky-{number}" for number in range(30)]))
    assert len({look(line) for line in ax.lines}) == 30
    ax.figure.draw_without_rendering()
    box, page = ax.get_legend().get_window_extent(), ax.figure.bbox
    assert all(page.contains(*corner) for corner in box.corners())
    assert not box.overlaps(ax.bbox)
    assert ax.bbox.width > 0.35 * page.width


def test_rankings_are_plotted_like_reports():
    labels = [0, 0, 1, 1]
    apart = torch.tensor([[0.0], [1.0], [5.0], [6.0]])
    results = {
        "mixed": tg.metrics.ranking(torch.cdist(apart[[0, 2, 1, 3]], apart[[0, 2, 1, 3]]), labels),
        "apart": tg.metrics.ranking(torch.cdist(apart, apart), labels),
    }
    ax = viz.plot_cmc(results)
    assert legend(ax) == ["apart", "mixed"]
    assert [line.get_ydata().tolist() for line in ax.lines] == [[1, 1], [0, 1]]


def test_names_are_drawn_as_they_are(gait_report):
    report = renamed(gait_report, ODD_NAMES)
    ax = viz.plot_cmc(report)
    assert set(ODD_NAMES) <= {text.split()[-1] for text in drawn_text(ax)}
    assert set(ODD_NAMES) <= set(drawn_text(viz.plot_scores(report, "eer")))
    ax = viz.plot_alignment([0, 1], [0, 1], names=ODD_NAMES[:2])
    ax.legend()
    assert set(ODD_NAMES[:2]) <= set(drawn_text(ax))


def test_scores_show_their_spread_or_interval(gait_report, hmp_report):
    ax, ball = viz.plot_scores(gait_report, "map"), gait_report.methods["ball"]
    assert [label.get_text() for label in ax.get_yticklabels()] == ["mmc-br", "ball", "random"]
    assert ax.lines[0].get_xdata()[1] == ball["map"]
    bar = ax.collections[0].get_segments()[1][:, 0]
    assert bar - ball["map"] == pytest.approx([-ball.spread["map"], ball.spread["map"]])
    assert np.isnan(viz.plot_scores(gait_report, "dbi").lines[0].get_xdata()[2])

    ax = viz.plot_scores(hmp_report, "ade")
    assert ax.lines[0].get_xdata().tolist() == [hmp_report.summaries["still"]["ade"], 0]
    assert tuple(ax.collections[0].get_segments()[0][:, 0]) == hmp_report.intervals["still"]["ade"]


def test_cycles_are_shaded_where_they_were_found():
    motion = synthetic.Person(0).perform("walk", "run", seconds=4, fps=30).motion
    found = tg.gait.find_cycles(motion)
    bounds = torch.stack([found.starts, found.stops], 1) / 30
    shades = viz.plot_cycles(motion).collections
    for bars, chosen in zip(shades, (found.accepted, ~found.accepted), strict=True):
        assert chosen.any()
        np.testing.assert_allclose(
            [bar.get_extents().intervalx for bar in bars.get_paths()], bounds[chosen], 1e-6
        )
    assert "gait cycle (0)" in drawn_text(viz.plot_cycles(motion, threshold=1e-6))
    assert "rejected stride (0)" in drawn_text(viz.plot_cycles(motion[:5]))


def test_given_axes_are_used_and_nothing_global_changes(gait_report):
    before, ax = dict(matplotlib.rcParams), Figure().add_subplot()
    assert viz.plot_roc(gait_report, ax=ax) is ax
    assert pyplot.get_fignums() == []
    assert dict(matplotlib.rcParams) == before


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda report: viz.plot_cmc(report, ["nobody"]), "must be among random, ball, mmc-br"),
        (lambda report: viz.plot_cmc(report, []), "methods must be among"),
        (lambda report: viz.plot_cmc(report.to_dict()), "must be a Ranking"),
        (lambda report: viz.plot_cmc([report]), "must be a gait Report"),
        (lambda report: viz.plot_scores(report, "ade"), "metric must be one of dbi"),
        (lambda report: viz.plot_scores({"ade": 1.0}, "ade"), "must be a gait or an HMP Report"),
        (lambda _: viz.plot_alignment([0, 1], [0, 1], channel=1), "channel must be below"),
        (lambda _: viz.plot_alignment([], [0, 1]), "x must be one sequence"),
        (lambda _: viz.plot_warping([0, torch.nan], [0, 1]), "finite"),
    ],
)
def test_bad_arguments_are_named_and_leave_no_figure(gait_report, call, message):
    with pytest.raises(ValueError, match=message):
        call(gait_report)
    assert pyplot.get_fignums() == []
