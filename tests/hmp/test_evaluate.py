import copy
import math
import pickle
from itertools import cycle

import numpy as np
import pytest
import torch
from torchmetrics import MetricCollection

from tests.hmp.cases import LIMBS, THRESHOLD, make_case
from torchgait import hmp


@pytest.fixture
def case():
    return make_case()


def evaluate(case, **changes):
    return hmp.evaluate(**vars(case) | {"threshold": THRESHOLD} | changes)


def evaluator(case, **settings):
    return hmp.Evaluator(
        case.past, case.future, classes=case.classes, threshold=THRESHOLD, **settings
    )


def floats(values):
    return {name: value.item() for name, value in values.items()}


def test_keys_and_the_reported_apde_skip(case):
    result = evaluate(case, classes=None, limbs=[])
    assert list(result) == [
        "ade",
        "fde",
        "mmade",
        "mmfde",
        "apd",
        "apde",
        "cmd_pooled",
        "apde_skipped",
    ]
    assert all(type(value) is float and math.isfinite(value) for value in result.values())
    assert result["apde_skipped"] == 1


def test_the_threshold_comes_from_the_argument_or_the_protocol(case):
    assert evaluate(case, threshold=None, protocol="amass") == evaluate(case, threshold=0.4)
    assert evaluate(case, protocol="amass") == evaluate(case) != evaluate(case, threshold=0.4)
    with pytest.raises(ValueError, match="give a threshold"):
        evaluate(case, threshold=None)
    with pytest.raises(ValueError, match="millimetres"):
        evaluate(case, threshold=None, protocol="h36m", past=1000 * case.past)


def test_variants_differ_in_the_queries_with_one_ground_truth(case):
    values = hmp.score(**vars(case), threshold=THRESHOLD).per_query
    comusion, gsps = (evaluate(case, variant=name) for name in ("comusion", "gsps"))
    assert comusion["ade"] == pytest.approx(values["ade"].mean().item())
    assert comusion["mmade"] == gsps["mmade"] == pytest.approx(values["mmade"][1:].mean().item())
    assert gsps["ade"] == pytest.approx(values["ade"][1:].mean().item())
    case.pred[3, 0] = case.future[3]
    others = np.delete(values["fde"].numpy(), 3)
    assert evaluate(case, variant="comusion")["fde"] == pytest.approx(others.mean())


def test_other_layouts_give_the_same_result(case, tmp_path):
    arrays = {name: getattr(case, name) for name in ("pred", "past", "future")}
    expected = evaluate(case)
    assert evaluate(case, **{name: a.unsqueeze(-3) for name, a in arrays.items()}) == expected
    assert evaluate(case, **{name: a.flatten(-2).numpy() for name, a in arrays.items()}) == expected
    np.save(tmp_path / "pred.npy", case.pred)
    assert evaluate(case, pred=np.load(tmp_path / "pred.npy", mmap_mode="r")) == expected
    assert evaluate(case, pred=case.pred.half()) == evaluate(case, pred=case.pred.half().float())
    with torch.autocast("cpu"):
        assert evaluate(case) == expected


def test_a_single_frame_a_single_query_and_a_single_sample():
    case = make_case(queries=1, samples=1, frames=1)
    result = evaluate(case)
    assert (
        result["ade"] == result["mmfde"] == pytest.approx((case.pred - case.future).norm().item())
    )
    assert (result["apd"], result["cmd"], result["apde_skipped"]) == (0, 0, 1)


@pytest.mark.parametrize("name", ["pred", "past", "future"])
@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
def test_a_value_that_is_not_finite_is_an_error_that_names_the_query(name, bad):
    case = make_case(samples=1)
    getattr(case, name)[9].view(-1)[5] = bad
    with pytest.raises(ValueError, match=rf"{name}\[9\] holds a NaN"):
        evaluate(case)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda c: {"pred": c.pred[:, 0]}, "an axis is missing"),
        (lambda c: {"pred": c.pred[1:]}, "pred has 13 queries but past has 14"),
        (lambda c: {"pred": c.pred.transpose(1, 2)}, "axes must be"),
        (lambda c: {"pred": c.pred[..., 1:, :]}, "drop the root"),
        (lambda c: {"classes": c.classes[1:]}, "one label for each"),
        (lambda c: {"limbs": [[0, 4]]}, "joints of 0 to 3"),
        (lambda c: {"threshold": -1}, "positive"),
        (lambda c: {"variant": "dlow"}, "variant must be"),
        (lambda c: {"protocol": "cmu"}, "protocol must be"),
    ],
)
def test_bad_arguments(case, change, message):
    with pytest.raises(ValueError, match=message):
        evaluate(case, **change(case))


def test_per_class_values_make_up_the_whole(case):
    scores = hmp.score(**vars(case), threshold=THRESHOLD)
    classes = scores.per_class()
    assert classes["walk"]["ade"] == pytest.approx(
        hmp.ade(case.pred, case.future)[1::2].mean().item()
    )
    assert classes["walk"]["cmd"] == pytest.approx(
        hmp.cmd(case.pred[1::2], case.future[1::2]).item()
    )
    assert (classes["sit"]["cmd"] + classes["walk"]["cmd"]) / 2 == pytest.approx(
        scores.summary()["cmd"]
    )


def test_intervals_match_the_standard_error_and_widen_over_recordings():
    case = make_case(queries=60)
    scores = hmp.score(**vars(case), threshold=THRESHOLD)
    low, high = scores.intervals()["ade"]
    error = scores.per_query["ade"].std().item() / 60**0.5
    assert high - low == pytest.approx(2 * 1.96 * error, rel=0.1)
    assert scores.intervals() == scores.intervals() != scores.intervals(seed=1)

    # Four copies of each query are no more evidence, if they are known to be one recording.
    copies = [part.repeat_interleave(4, 0) for part in (case.pred, case.past, case.future)]
    grouped = hmp.score(*copies, threshold=THRESHOLD, recordings=np.arange(240) // 4)
    assert grouped.intervals()["ade"] == pytest.approx((low, high))
    alone = hmp.score(**vars(case), threshold=THRESHOLD, recordings=["one"] * 60)
    assert math.isnan(alone.intervals()["ade"][0])


def test_the_cmd_interval_of_a_perfect_predictor_is_zero():
    speeds = torch.rand(20, 1, 1, 1, dtype=torch.float64)
    future = speeds * torch.arange(6.0).view(6, 1, 1).expand(6, 2, 3)
    assert (
        hmp.score(future[:, None], future, future, threshold=1).intervals()["cmd_pooled"][1] < 1e-12
    )


def test_evaluator_takes_any_order_and_counts_a_repeated_query_once(device):
    case = make_case(device=device)
    settings = {"limbs": LIMBS, "features": lambda motions: motions[:, -1, 0]}
    metric = evaluator(case, **settings).to(device)
    for index in torch.randperm(14).split(4):
        metric.update(case.pred[index], index)
    metric.update(case.pred[:3] + 1, [0, 1, 2])
    metric.update(case.pred[:0], [])
    assert floats(metric.compute()) == pytest.approx(evaluate(case, **settings), 1e-5)


def test_a_partial_epoch_keeps_the_whole_pool(case):
    whole, metric = hmp.score(**vars(case), threshold=THRESHOLD), evaluator(case)
    metric.update(case.pred + 1, range(14))
    metric.reset()
    metric.update(case.pred[[5, 2]], [5, 2])
    part = metric.scores()
    assert part.index.tolist() == [2, 5]
    for name in ("mmade", "apde"):
        torch.testing.assert_close(
            part.per_query[name], whole.per_query[name][[2, 5]], rtol=1e-5, atol=0
        )


def test_forward_scores_the_batch_and_keeps_it(case):
    metric = evaluator(case)
    metric(case.pred[:6], range(6))
    batch = metric(case.pred[6:], range(6, 14))
    assert batch["ade"].item() == pytest.approx(hmp.ade(case.pred, case.future)[6:].mean().item())
    assert floats(metric.compute()) == pytest.approx(evaluate(case))


def test_evaluator_survives_casts_copies_and_inference_mode(case):
    parent = torch.nn.ModuleDict({"metric": evaluator(case)})
    with torch.inference_mode():
        parent.metric.update(case.pred[:6], range(6))
        parent.metric.compute()
    parent = pickle.loads(pickle.dumps(copy.deepcopy(parent.half().to(torch.bfloat16))))
    parent.metric.update(case.pred[6:].requires_grad_(), range(6, 14))
    assert floats(parent.metric.compute()) == pytest.approx(evaluate(case))
    assert not parent.state_dict()


def test_two_thresholds_stay_apart_in_a_collection(case):
    narrow = hmp.Evaluator(case.past, case.future, threshold=0.1)
    both = MetricCollection({"wide": evaluator(case), "zoomed": narrow})
    both.update(case.pred[:1], [0])  # This query has one ground truth under either threshold.
    both.update(case.pred[1:], range(1, 14))
    expected = evaluate(case, threshold=0.1)["mmade"]
    assert both.compute()["zoomed_mmade"].item() == pytest.approx(expected)


def test_evaluator_turns_a_nan_into_nan_scores(case):
    case.pred[3, 1, 2] = torch.nan
    metric = evaluator(case, features=lambda motions: motions[:, -1, 0])
    metric.update(case.pred, range(14))
    result = floats(metric.compute())
    assert [name for name, value in result.items() if not math.isnan(value)] == ["apde_skipped"]


@pytest.mark.filterwarnings("ignore:The ``compute`` method")
@pytest.mark.parametrize("other_rows", [[], [11, 12, 13, 0]])
def test_syncing_with_an_empty_or_an_overlapping_rank(case, other_rows):
    other = evaluator(case)
    other.update(case.pred[other_rows], other_rows)
    states = cycle([torch.cat(other.records), other.identity])

    def gather(ours, group):
        theirs = next(states)
        assert ours.dtype == theirs.dtype
        return [theirs, ours]

    metric = evaluator(case, dist_sync_fn=gather, distributed_available_fn=lambda: True)
    rows = range(11 if other_rows else 14)
    metric.update(case.pred[rows], rows)
    assert floats(metric.compute()) == pytest.approx(evaluate(case))
    assert len(metric.scores()) == 14


@pytest.mark.parametrize("index", [[0, 14], [-1, 0], [0.0, 1.0], [0], [True, False]])
def test_evaluator_refuses_a_bad_index(case, index):
    with pytest.raises(ValueError, match="index must"):
        evaluator(case).update(case.pred[:2], index)


def test_evaluator_refuses_a_changing_number_of_samples(case):
    metric = evaluator(case)
    metric.update(case.pred[:2], [0, 1])
    metric.update(case.pred[2:4, :3], [2, 3])
    with pytest.raises(ValueError, match="same number of samples"):
        metric.compute()
