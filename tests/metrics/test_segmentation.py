from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from torchgait import metrics


def overlap_scores(found, true, **options):
    return [
        float(metrics.undersegmentation_error(found, true, **options)),
        float(metrics.undersegmentation_error(found, true, form="xu-corso", **options)),
        float(metrics.achievable_segmentation_accuracy(found, true, **options)),
        float(metrics.segmentation_accuracy(found, true, **options)),
    ]


def literal_overlap_scores(found, true, ignore=None):
    voxels = [(i, j) for i, j in zip(true.flat, found.flat, strict=True) if i != ignore]
    n, g, s = Counter(voxels), Counter(i for i, _ in voxels), Counter(j for _, j in voxels)
    return [
        sum(min(n[i, j], s[j] - n[i, j]) for i, j in n) / len(voxels),
        np.mean([(sum(s[j] for j in s if n[i, j]) - g[i]) / g[i] for i in g]),
        sum(max(n[i, j] for i in g) for j in s) / len(voxels),
        np.mean([sum(n[i, j] for j in s if 2 * n[i, j] >= s[j]) / g[i] for i in g]),
    ]


def literal_boundary_recall(found, true, tolerance, ignore):
    voxels = [v for v in np.ndindex(true.shape) if true[v] != ignore]
    neighbours = [(v, w) for v in voxels for w in voxels if np.abs(np.subtract(v, w)).sum() == 1]
    wanted, offered = ({v for v, w in neighbours if a[v] != a[w]} for a in (true, found))
    hits = [any((np.abs(np.subtract(v, w)) <= tolerance).all() for w in offered) for v in wanted]
    return np.mean(hits) if hits else 1


@st.composite
def labellings(draw):
    shape = draw(array_shapes(max_dims=4, max_side=5).filter(lambda shape: np.prod(shape) < 50))
    found, true = (draw(arrays(np.int64, shape, elements=st.integers(-1, 2))) for _ in range(2))
    true.flat[0] = 0
    return found, true, draw(st.sampled_from([None, -1]))


@given(labellings())
def test_overlap_scores_equal_a_literal_loop(case):
    found, true, ignore = case
    assert overlap_scores(found, true, ignore=ignore) == pytest.approx(
        literal_overlap_scores(*case)
    )


@given(labellings(), st.lists(st.integers(0, 6), min_size=4, max_size=4))
def test_boundary_recall_equals_a_literal_loop(case, radii):
    found, true, ignore = case
    tolerance = radii[: true.ndim]
    result = metrics.boundary_recall(found, true, tolerance, ignore=ignore)
    assert float(result) == pytest.approx(literal_boundary_recall(found, true, tolerance, ignore))


def test_worked_case(device):
    true = torch.tensor([[0, 0, 0, 1], [0, 0, 0, 1]], device=device)
    found = torch.tensor([[4, 4, 9, 9], [4, 9, 9, 9]], device=device)
    # Segment 4 lies inside the first true segment; 9 has three voxels there and two in the other.
    assert overlap_scores(found, true) == pytest.approx([4 / 8, (2 / 6 + 3 / 2) / 2, 6 / 8, 1 / 2])
    recall = metrics.boundary_recall(found, true)
    assert (float(recall), recall.device) == (1 / 4, true.device)
    assert metrics.boundary_recall(found, true, (1, 0)) == 2 / 4
    assert metrics.boundary_recall(found, true, (0, 1)) == 3 / 4


@pytest.mark.parametrize("cut", [3, 4, 20, 37, 38])
def test_a_cut_is_recalled_within_the_tolerance(cut):
    true, found = torch.arange(40) >= 21, torch.arange(40) >= cut
    shift = abs(cut - 21)
    recalls = [float(metrics.boundary_recall(found, true, r)) for r in range(40)]
    assert recalls == [0] * (shift - 1) + [0.5] + [1] * (40 - shift)


def test_no_true_boundary_is_fully_recalled():
    assert metrics.boundary_recall([0, 1, 2], [7, 7, 7]) == 1


@pytest.mark.parametrize(
    "names",
    [
        np.array([-(2**63), 2**63 - 1, 0, 2**40]),
        np.array([2**31 + 1, 2**31 - 2, 2**31, 2**31 - 1]),
        np.array([0, 900_000, 5, 70_000], np.int32),
        np.array([-128, 127, 0, 1], np.int8),
        np.array([0, 255, 7, 128], np.uint8),
        np.array([0, 65_535, 1, 32_768], np.uint16),
        np.array([0, 2**64 - 1, 1, 2**63], np.uint64),
    ],
    ids=lambda names: str(names.dtype),
)
def test_label_values_and_types_do_not_matter(names, device):
    found, true = np.random.default_rng(0).integers(4, size=(2, 3, 4))
    renamed = [torch.from_numpy(names[labels]).to(device).T for labels in (found, true)]
    assert overlap_scores(*renamed) == pytest.approx(literal_overlap_scores(found, true))
    expected = literal_overlap_scores(found, true, ignore=1)
    assert overlap_scores(*renamed, ignore=names[1]) == pytest.approx(expected)
    assert metrics.boundary_recall(*renamed) == metrics.boundary_recall(found, true)
    np.testing.assert_array_equal(renamed[0].cpu().numpy().T, names[found])


def test_an_ignored_label_that_the_type_cannot_hold_ignores_nothing():
    true = torch.tensor([255, 255, 0], dtype=torch.uint8)
    assert metrics.achievable_segmentation_accuracy([0, 0, 0], true, ignore=-1) == 2 / 3


@pytest.mark.parametrize("channels", [(), (3,), (2, 3)])
@pytest.mark.parametrize("ignore", [None, 2])
def test_explained_variation_equals_a_literal_loop(channels, ignore, device, monkeypatch):
    monkeypatch.setattr(metrics.segmentation, "_BLOCK_ELEMENTS", 16)
    rng = np.random.default_rng(0)
    labels, values = 2 * rng.integers(4, size=(5, 6)), 1e7 + rng.normal(size=(5, 6, *channels))
    kept = values[labels != ignore]
    parts = [values[labels == label] for label in {*labels.flat} - {ignore}]
    explained = sum(len(part) * ((part.mean(0) - kept.mean(0)) ** 2).sum() for part in parts)
    result = metrics.explained_variation(
        torch.tensor(labels, device=device), torch.tensor(values, device=device), ignore=ignore
    )
    assert float(result) == pytest.approx(explained / ((kept - kept.mean(0)) ** 2).sum())


def test_explained_variation_of_bytes_constants_and_nan():
    assert metrics.explained_variation([0, 0, 1, 1], np.uint8([240, 160, 80, 0])) == 0.8
    assert metrics.explained_variation([0, 0, 1], [0.1, 0.1, 0.1]) == 1
    assert metrics.explained_variation([0, 0, 1], [0.1, np.nan, 0.1]).isnan()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.undersegmentation_error([0, 1], [[0, 1]]), r"\(2,\) and truth has"),
        (lambda: metrics.undersegmentation_error([0.0, 1.0], [0, 1]), "segmentation must hold int"),
        (lambda: metrics.undersegmentation_error([0], [0], "levinshtein"), "form must be"),
        (lambda: metrics.segmentation_accuracy([], []), "at least one axis and one label"),
        (lambda: metrics.segmentation_accuracy([0], [3], ignore=3), "nothing but the ignored"),
        (lambda: metrics.segmentation_accuracy([0], [3], ignore=0.5), "ignore must be"),
        (lambda: metrics.boundary_recall([0, 1], [0.0, 1.0]), "truth must hold integer"),
        (lambda: metrics.boundary_recall([0, 1], [0, 1], -1), "tolerance"),
        (lambda: metrics.boundary_recall([0, 1], [0, 1], 0.5), "tolerance"),
        (lambda: metrics.boundary_recall([0, 1], [0, 1], (1, 1)), "one per axis"),
        (lambda: metrics.explained_variation([0, 1], [1.0, 2.0, 3.0]), "values must have"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()
