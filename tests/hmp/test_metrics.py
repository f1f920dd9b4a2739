import numpy as np
import pytest
import scipy.linalg
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist

from tests.hmp import literal
from tests.hmp.cases import LIMBS, THRESHOLD, make_case
from torchgait import FileError, hmp
from torchgait.hmp import multimodal, samples


@pytest.fixture(params=["torch", "compiled"])
def back_end(request, monkeypatch):
    monkeypatch.setattr(samples, "COMPILED_FROM", 0 if request.param == "compiled" else np.inf)
    chosen = type(samples.measure(torch.zeros(1, 1, 1, 1, 3), 1))
    assert (chosen is samples.Samples) == (request.param == "torch")


def by_function(case):
    truths = hmp.find_multimodal(case.past, THRESHOLD)
    return {
        "ade": hmp.ade(case.pred, case.future),
        "fde": hmp.fde(case.pred, case.future),
        "mmade": hmp.mmade(case.pred, case.future, truths),
        "mmfde": hmp.mmfde(case.pred, case.future, truths),
        "apd": hmp.apd(case.pred),
        "apde": hmp.apde(case.pred, case.future, truths),
        **hmp.limb_errors(case.pred, case.future, LIMBS),
    }


@pytest.mark.usefixtures("back_end")
@pytest.mark.parametrize(
    ("queries", "count", "dtype"),
    [
        (14, 1, torch.float32),
        (14, 8, torch.float32),
        (40, 19, torch.float32),
        (9, 9, torch.float64),
    ],
)
def test_every_metric_equals_its_formula(queries, count, dtype, device):
    case = make_case(queries, count, dtype=dtype, device=device)
    tolerance = 1e-5 if dtype == torch.float32 else 1e-11
    expected = literal.per_query(case.pred, case.past, case.future, THRESHOLD, LIMBS)
    scores = hmp.score(**vars(case), threshold=THRESHOLD, limbs=LIMBS, device=device)
    assert list(scores.per_query) == list(expected)
    for name, values in by_function(case).items():
        assert (values.dtype, values.device.type) == (dtype, device.type)
        for result in values.cpu(), scores.per_query[name]:
            np.testing.assert_allclose(result, expected[name], tolerance, tolerance, err_msg=name)
        assert scores.summary()[name] == pytest.approx(np.nanmean(expected[name]), tolerance)
    arrays = case.pred.cpu().double().numpy(), case.future.cpu().double().numpy()
    cmd = pytest.approx(literal.cmd(*arrays, case.classes), tolerance)
    assert scores.summary()["cmd"] == cmd
    assert hmp.cmd(case.pred, case.future, case.classes).item() == cmd
    pooled = literal.cmd(*arrays, [0] * queries)
    assert hmp.cmd(case.pred, case.future).item() == pytest.approx(pooled, tolerance)


@pytest.mark.usefixtures("back_end")
def test_equal_motions_are_exactly_zero_apart_even_far_from_the_origin(device):
    future = 100 + torch.randn(3, 20, 16, 3, device=device)
    pred = future[:, None].repeat(1, 50, 1, 1, 1)
    result = hmp.evaluate(pred, future, future, threshold=0.1, device=device)
    assert [result[name] for name in ("ade", "fde", "mmade", "mmfde", "apd")] == [0] * 5


@pytest.mark.usefixtures("back_end")
def test_a_nan_in_one_sample_reaches_its_query_alone():
    case = make_case(samples=11)
    case.pred[4, 2, -1, 1, 0] = torch.nan
    results = by_function(case) | {"joints": hmp.joint_errors(case.pred, case.future, 7).mean(1)}
    for name, values in results.items():
        assert values[1:].isnan().nonzero().flatten().tolist() == [3], name
    assert hmp.cmd(case.pred, case.future).isnan()


@pytest.mark.usefixtures("back_end")
def test_errors_are_differentiable():
    case = make_case(queries=5, samples=2, frames=2, dtype=torch.float64)
    truths = hmp.find_multimodal(case.past, THRESHOLD)

    def total(pred, future):
        return hmp.ade(pred, future) + hmp.mmade(pred, future, truths) + hmp.apd(pred)

    pred, future = case.pred.requires_grad_(), case.future.requires_grad_()
    assert torch.autograd.gradcheck(total, (pred, future), fast_mode=True)
    assert torch.autograd.gradcheck(lambda f: total(pred.detach(), f), future, fast_mode=True)


def test_fde_chooses_its_own_best_sample():
    pred = torch.zeros(1, 2, 3, 1, 3)
    pred[0, :, :, 0, 0] = torch.tensor([[0.0, 0, 3], [4, 4, 1]])
    future = torch.zeros(1, 3, 1, 3)
    assert (hmp.ade(pred, future).item(), hmp.fde(pred, future).item()) == (1, 1)


def test_joint_errors_are_those_of_the_best_sample_at_the_horizon():
    case = make_case()
    errors = (case.pred[:, :, 2] - case.future[:, None, 2]).norm(dim=-1)
    expected = torch.stack([min(query, key=torch.mean) for query in errors])
    torch.testing.assert_close(hmp.joint_errors(case.pred, case.future, 3), expected)
    result = hmp.evaluate(**vars(case), threshold=1, horizons=[3])
    assert result["mpjpe_3"] == pytest.approx(expected.mean().item())
    with pytest.raises(ValueError, match="from 1 to 7, got 0"):
        hmp.joint_errors(case.pred, case.future, 0)


def test_cmd_takes_published_references():
    case = make_case(dtype=torch.float64)
    classes = ["Walking", "Photo"] * 7
    published = {"Walking": 7.537554e-3, "Photo": 4.347639e-3}
    expected = literal.cmd(case.pred.numpy(), case.future.numpy(), classes, published)
    assert hmp.cmd(case.pred, case.future, classes, "belfusion-h36m").item() == pytest.approx(
        expected
    )
    with pytest.raises(ValueError, match="no value for the class 'sit'"):
        hmp.cmd(case.pred, case.future, case.classes, "belfusion-h36m")


def test_ground_truths_include_the_query_and_the_threshold_is_strict(device):
    past = torch.zeros(3, 2, 1, 3, device=device)
    past[:, -1, 0, 0] = torch.tensor([0, 0.25, 0.5])
    assert [found.tolist() for found in hmp.find_multimodal(past, 0.5)] == [
        [0, 1],
        [0, 1, 2],
        [1, 2],
    ]


@given(
    queries=st.integers(1, 60),
    threshold=st.sampled_from([0.25, 0.5, 0.75]),
    seed=st.integers(0, 99),
)
def test_ground_truths_and_their_diversity_match_scipy_across_blocks(queries, threshold, seed):
    generator = torch.Generator().manual_seed(seed)
    # On a grid, many distances equal the threshold exactly.
    past = 1000 + torch.randint(5, (queries, 1, 1, 3), generator=generator) / 4
    future = torch.randn(queries, 2, 1, 3, generator=generator)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(multimodal, "_BLOCK_CELLS", 200)
        patch.setattr(multimodal, "_BLOCK_FUTURES", 7)
        truths = hmp.find_multimodal(past, threshold)
        diversity = multimodal.truth_diversity(future, truths)
    is_close = cdist(past.flatten(1), past.flatten(1)) < threshold
    for query, row in enumerate(is_close):
        assert truths[query].tolist() == np.flatnonzero(row).tolist()
        expected = pdist(future.flatten(1).numpy()[row]).mean() if row.sum() > 1 else 0
        assert diversity[query].item() == pytest.approx(expected, 1e-5)


def test_a_suggested_threshold_gives_about_the_share_asked_for():
    past = torch.randn(400, 1, 2, 3, generator=torch.Generator().manual_seed(0))
    others = hmp.find_multimodal(past, hmp.suggest_threshold(past, 0.1)).counts - 1
    assert others.double().mean().item() == pytest.approx(40, rel=0.15)


def test_frechet_distance_equals_the_matrix_root_formula():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(80, 6)) @ rng.normal(size=(6, 6)), rng.normal(1, 2, size=(30, 6))
    cx, cy = np.cov(x.T), np.cov(y.T)
    spread = np.trace(cx + cy - 2 * scipy.linalg.sqrtm(cx @ cy).real)
    expected = ((x.mean(0) - y.mean(0)) ** 2).sum() + spread
    assert hmp.frechet_distance(x, y).item() == pytest.approx(expected, 1e-9)


def test_frechet_distance_of_few_samples():
    x = torch.randn(10, 30)
    assert 0 <= hmp.frechet_distance(x, x) < 1e-9
    with pytest.raises(ValueError, match="at least 2 samples"):
        hmp.frechet_distance(x[:1], x)


def test_fid_from_a_classifier_file_is_deterministic(tmp_path, device):
    case = make_case(device=device)
    layers = {
        "recurrent": torch.nn.GRU(12, 8, 2),
        "linear1": torch.nn.Linear(8, 3),
        "linear2": torch.nn.Linear(3, 15),
    }
    torch.save({"model": torch.nn.ModuleDict(layers).state_dict()}, path := tmp_path / "c.pth")

    def features(motions):
        outputs, _ = layers["recurrent"](motions.cpu().flatten(2).transpose(0, 1))
        return layers["linear1"](outputs[-1]).tanh().detach()

    expected = hmp.frechet_distance(features(case.pred.flatten(0, 1)), features(case.future))
    first, second = (hmp.evaluate(**vars(case), threshold=1, features=path)["fid"] for _ in "12")
    assert first == second == pytest.approx(expected.item(), 1e-3)
    assert hmp.fid(case.pred, case.future, path).item() == pytest.approx(first, 1e-3)
    path.write_text("weights")
    with pytest.raises(FileError, match="not an action classifier"):
        hmp.fid(case.pred, case.future, path)


def test_fid_turns_dropout_off_and_on_again():
    future = make_case().future
    network = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Dropout())
    assert hmp.fid(future[:, None], future, network) < 1e-9
    assert all(module.training for module in network.modules())


def test_presets_have_the_published_number_of_limbs():
    assert [len(hmp.PROTOCOLS[name].limbs) for name in ("h36m", "amass")] == [16, 21]
    assert hmp.PROTOCOLS["h36m"].limbs[:3].tolist() == [[0, 3], [0, 6], [3, 6]]


def test_baselines():
    case = make_case()
    frozen = hmp.baselines.frozen_pose(case.past, 7, samples=3)
    assert (frozen == case.past[:, None, -1:]).all()
    assert torch.equal(hmp.baselines.noisy(case.past, 7), hmp.baselines.noisy(case.past, 7))
    pred = hmp.baselines.nearest_neighbours(case.past + 0.01, case.past, case.future, samples=2)
    torch.testing.assert_close(pred[:, 0, 0], case.future[:, 0] + 0.01)
    torch.testing.assert_close(pred[:, 0, -1], case.future[:, -1])


@pytest.mark.parametrize(("frames", "joints"), [(21, 3), (31, 8), (47, 5)])
@pytest.mark.parametrize("noise", [0, 0.05, 2])
def test_bounds_never_rule_out_the_best_sample(frames, joints, noise, monkeypatch):
    monkeypatch.setattr(samples, "COMPILED_FROM", 0)
    case = make_case(queries=30, samples=21, frames=frames, joints=joints)
    pred = case.pred + noise * torch.randn(case.pred.shape, generator=torch.manual_seed(0))
    pred[0, 5], pred[1, 20, 3, 0] = case.future[0], torch.nan
    truths = hmp.find_multimodal(case.past, threshold=100)
    found = samples.measure(pred, 30).best_errors(case.future, truths).view(30, 30, 2)
    errors = (pred[:, None].double() - case.future[:, None]).flatten(4).norm(dim=4)
    expected = torch.stack([errors.mean(3), errors[..., -1]], -1).amin(2)
    torch.testing.assert_close(found.double(), expected, rtol=1e-6, atol=0, equal_nan=True)
