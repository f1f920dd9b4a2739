import numpy as np
import pytest
import torch
from scipy.linalg import eigh
from scipy.spatial.distance import cdist
from sklearn.covariance import ledoit_wolf
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import torchgait as tg


def literal(x, labels):
    """The documented steps, with D x D matrices and scikit-learn's Ledoit-Wolf estimate."""
    (samples, features), sizes = x.shape, np.bincount(labels)
    means = np.stack([x[labels == c].mean(0) for c in range(len(sizes))])
    residuals, means = x - means[labels], means - x.mean(0)
    within = (residuals**2).sum(0) / (samples - len(sizes))
    f = np.maximum(sizes @ means**2 / (len(sizes) - 1) / within, 1)
    scales = (f / (1 + f)) ** min(4, 40 * features / samples)
    scales /= np.sqrt(within + (0.2 * np.sqrt(within).mean()) ** 2)
    residuals, means = residuals * scales, means * scales
    share, scatter = ledoit_wolf(residuals, assume_centered=True)[1], residuals.T @ residuals
    ridge = 4 * share / (1 - share) * np.trace(scatter) / features
    values, vectors = eigh(means.T @ means, scatter + ridge * np.eye(features))
    values, vectors = values[1 - len(sizes) :], vectors[:, 1 - len(sizes) :]
    shares = values / values.sum()
    return scales[:, None] * vectors * shares**0.25 / (shares + 0.03) ** 0.75


def people(count, each, features, seed=0):
    """Classes that differ in a few features, under white noise and a few strong nuisances."""
    nuisances = np.random.default_rng(99).normal(size=(3, features))
    rng, labels = np.random.default_rng(seed), np.arange(count * each) % count
    x = rng.normal(size=(len(labels), features)) + rng.normal(size=(len(labels), 3)) @ nuisances
    x[:, :12] += 2 * rng.normal(size=(count, features))[labels, :12]
    return x, labels


def scores(model, x, labels):
    return tg.metrics.ranking(model.distance_matrix(model(x)), labels)


@pytest.mark.parametrize(("each", "features"), [(6, 80), (6, 30), (40, 10)])
def test_equals_the_documented_steps(each, features, device):
    (x, labels), probes = people(5, each, features), people(3, 3, features, seed=1)[0]
    x, labels = x[2:], labels[2:]
    model = tg.ShrinkageLDA().fit(torch.tensor(x, device=device), labels)
    expected = (probes - x.mean(0)) @ literal(x, labels)
    result = model.distance_matrix(model(torch.tensor(probes, device=device)))
    assert model.rank == 4
    np.testing.assert_allclose(result.cpu(), cdist(expected, expected, "cosine"), atol=1e-8)


def test_it_beats_the_published_methods_on_noise():
    x, labels = people(20, 15, 300)
    errors = [
        scores(kind().fit(x[:100], labels[:100]), x[100:], labels[100:]).eer
        for kind in (tg.ShrinkageLDA, tg.MMC, tg.PCALDA)
    ]
    assert errors[0] < 0.5 * min(errors[1:])


def test_one_feature_in_other_units_does_no_harm():
    x, labels = people(20, 15, 300)
    errors = []
    for unit in (1, 1e6):
        x[:, -1] *= unit
        model = tg.ShrinkageLDA().fit(x[:100].astype(np.float32), labels[:100])
        errors.append(scores(model, x[100:], labels[100:]).eer)
    assert errors[1] == pytest.approx(errors[0], abs=0.01)


def test_plenty_of_samples_give_plain_lda():
    rng, labels = np.random.default_rng(0), np.arange(2000) % 2
    x = rng.multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 2000) + labels[:, None] * [1, 0]
    ours = tg.ShrinkageLDA().fit(x, labels).projection.T
    assert cdist(ours, LinearDiscriminantAnalysis().fit(x, labels).coef_, "cosine") < 1e-3


def test_spare_directions_tell_unseen_classes_apart():
    learning, unseen = people(2, 20, 16), people(10, 6, 16, seed=1)
    plain, filled = (tg.ShrinkageLDA(size).fit(*learning) for size in (0, 12))
    assert (plain.rank, filled.rank) == (1, 12)
    assert scores(plain, *unseen).ccr < 0.3 < 0.7 < scores(filled, *unseen).ccr
    assert tg.ShrinkageLDA(64).fit(*learning).rank == 16


def test_spare_directions_in_a_batch():
    problems = [people(count, 24 // count, 40, seed=count) for count in (2, 12)]
    x, labels = (np.stack(part) for part in zip(*problems, strict=True))
    batch = tg.ShrinkageLDA(6).fit(x, labels)
    assert batch.rank.tolist() == [6, 11]
    for result, problem in zip(batch.distance_matrix(batch(x)), problems, strict=True):
        single = tg.ShrinkageLDA(6).fit(*problem)
        expected = single.distance_matrix(single(problem[0]))
        torch.testing.assert_close(result, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("x", [torch.eye(2).repeat(2, 1), torch.ones(4, 2)])
def test_spare_directions_need_spread_within_classes(x):
    model = tg.ShrinkageLDA(8).fit(x, [0, 1, 0, 1])
    assert model.rank == len(x.unique(dim=0)) - 1
    assert model(x).isfinite().all()


def test_a_bad_min_rank():
    with pytest.raises(ValueError, match="min_rank"):
        tg.ShrinkageLDA(-1)
