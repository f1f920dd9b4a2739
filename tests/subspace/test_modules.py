"""What every subspace does as a module."""

import numpy as np
import pytest
import torch
from safetensors.torch import load, save

import torchgait as tg

pytestmark = pytest.mark.parametrize("kind", [tg.MMC, tg.PCALDA, tg.ShrinkageLDA])


def classes(count=4, features=50, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.arange(24) % count
    x = rng.normal(size=(24, features)) + 2 * rng.normal(size=(count, features))[labels]
    return torch.tensor(x), torch.tensor(labels)


@pytest.mark.parametrize("features", [6, 50])
def test_a_batch_equals_its_problems_padded_with_zeros(kind, features, device):
    problems = [classes(count, features, seed=count) for count in (2, 5, 3)]
    x, labels = (torch.stack(part).to(device) for part in zip(*problems, strict=True))
    probes = classes(4, features, seed=9)[0].to(device)
    batch = kind().fit(x, labels * 7 + torch.arange(3, device=device)[:, None])
    templates = batch.transform(probes)
    for index in range(3):
        single = kind().fit(x[index], labels[index])
        assert batch.rank[index] == single.rank
        assert not templates[index, :, single.rank :].any()
        torch.testing.assert_close(
            batch.distance_matrix(templates)[index], single.distance_matrix(single(probes))
        )


def test_the_state_loads_into_an_unfitted_module(kind):
    x, labels = classes()
    fitted, fresh = torch.nn.Sequential(kind().fit(x, labels)), torch.nn.Sequential(kind())
    fresh.load_state_dict(load(save(fitted.state_dict())))
    assert fresh(x).equal(fitted(x))
    assert fresh[0].distance_matrix(fresh(x)).equal(fitted[0].distance_matrix(fitted(x)))


def test_order_names_and_units_do_not_matter(kind):
    (x, labels), probes = classes(), classes(seed=1)[0]
    first = kind().fit(x, labels)
    second = kind().fit((1e-4 * x + 1).numpy()[::-1], [f"p{9 - c}" for c in labels.flip(0)])
    torch.testing.assert_close(
        second.distance_matrix(second(1e-4 * probes + 1)), first.distance_matrix(first(probes))
    )


def test_signs_are_fixed_and_the_input_is_left_alone(kind):
    x, labels = classes()
    projection = kind().fit(x, labels).projection
    assert projection.amax(0).equal(projection.abs().amax(0))
    assert x.equal(classes()[0])


def test_gradients_reach_the_input_and_autocast_changes_nothing(kind):
    x, labels = classes(features=5)
    assert torch.autograd.gradcheck(kind().fit(x, labels), x[:2].clone().requires_grad_())
    with torch.autocast("cpu", torch.bfloat16):
        templates = kind().fit(x.float(), labels)(x.float())
    assert templates.equal(kind().fit(x.float(), labels)(x.float()))


@pytest.mark.parametrize(
    ("x", "labels"),
    [(torch.eye(3), [0, 1, 2]), (torch.eye(2).repeat(3, 1), [0, 1] * 3)],
    ids=["one sample per class", "no spread within classes"],
)
def test_classes_without_spread_are_told_apart(kind, x, labels):
    model = kind().fit(x, labels)
    is_apart = model.distance_matrix(model(x)) > 0.1
    assert is_apart.tolist() == [[a != b for a in labels] for b in labels]


def test_constant_samples_give_rank_zero(kind):
    model = kind().fit(torch.full((6, 3), 0.1), [0, 1] * 3)
    assert model.rank == 0
    assert not model.distance_matrix(model(torch.eye(3))).any()


def test_a_huge_constant_feature_is_left_out(kind):
    x, labels = classes()
    x = torch.cat([x, torch.full((24, 1), 1e9)], 1).float()
    model = kind().fit(x, labels)
    assert not model.projection[-1].any()
    assert tg.metrics.ranking(model.distance_matrix(model(x)), labels).ccr == 1


def test_bad_arguments(kind):
    x, labels = classes()
    fitted, spoiled = kind().fit(x, labels), x.clone()
    spoiled[7, 3] = torch.inf
    for call, message in [
        (lambda: kind().fit(x, [1] * 24), "two classes"),
        (lambda: kind().fit(spoiled, labels), r"x\[7\] holds a NaN or an infinite"),
        (lambda: kind().fit(x, labels[1:]), "needs one per sample"),
        (lambda: kind().fit(x.view(24, 10, 5), labels), "flatten each sample"),
        (lambda: kind().fit(x, labels + 0.5), "whole numbers or text"),
        (lambda: kind().transform(x), "not fitted"),
        (lambda: fitted.transform(x[:, 1:]), r"x must be \(..., samples, 50\)"),
        (lambda: fitted.distance_matrix(x), "as `transform` returns them"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
