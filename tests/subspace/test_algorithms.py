"""MMC and PCA+LDA against the paper's Algorithms 1 and 2, written out in NumPy."""

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

import torchgait as tg


def literal_mmc(x, labels):
    offsets = np.stack([x[labels == c].mean(0) - x.mean(0) for c in np.unique(labels)], 1)
    omega, singular, _ = np.linalg.svd((x - x.mean(0)).T / np.sqrt(len(x)), full_matrices=False)
    whitening = omega[:, singular > 1e-9] / singular[singular > 1e-9]
    psi = whitening @ np.linalg.svd(whitening.T @ offsets, full_matrices=False)[0]
    return psi[:, np.diag(psi.T @ offsets @ offsets.T @ psi) >= 0.5]


def literal_pcalda(x, labels):
    classes = [x[labels == c] for c in np.unique(labels)]
    between = sum(np.outer(g.mean(0) - x.mean(0), g.mean(0) - x.mean(0)) for g in classes)
    within = sum(np.cov(g.T, bias=True) for g in classes)
    pca = np.linalg.eigh(between + within)[1][:, -len(classes) :]
    return pca @ np.linalg.eig(np.linalg.inv(pca.T @ within @ pca) @ pca.T @ between @ pca)[1].real


@pytest.mark.parametrize(("kind", "literal"), [(tg.MMC, literal_mmc), (tg.PCALDA, literal_pcalda)])
@pytest.mark.parametrize(
    ("samples", "features"), [(40, 90), (40, 40), (250, 200), (80, 12), (80, 3)]
)
@pytest.mark.parametrize(("dtype", "rtol"), [(torch.float32, 1e-3), (torch.float64, 1e-7)])
def test_distances_equal_the_papers(kind, literal, samples, features, dtype, rtol, device):
    rng = np.random.default_rng(0)
    labels = rng.choice(5, samples, p=[0.1, 0.1, 0.2, 0.2, 0.4])
    x = rng.normal(size=(samples, features)) + 0.4 * rng.normal(size=(5, features))[labels] + 3
    probes, phi = rng.normal(size=(9, features)), literal(x, labels)

    model = kind().fit(torch.tensor(x).to(device, dtype), labels)
    templates = model.transform(torch.tensor(probes).to(device, dtype))
    assert (templates.dtype, int(model.rank)) == (dtype, phi.shape[1])
    expected = probes @ phi
    np.testing.assert_allclose(cdist(*[templates.cpu()] * 2), cdist(expected, expected), rtol=rtol)
    inverse = np.linalg.inv(np.atleast_2d(np.cov((x @ phi).T, bias=True)))
    expected = cdist(expected, expected, "mahalanobis", VI=inverse)
    np.testing.assert_allclose(model.distance_matrix(templates).cpu(), expected, rtol=rtol)


def test_mmc_keeps_nothing_of_classes_that_coincide():
    x = torch.tensor([[0.0], [1.0], [0.0], [1.0]])
    model = tg.MMC().fit(x, [0, 0, 1, 1])
    assert model.rank == 0
    assert model.transform(x).equal(torch.zeros(4, 1))


@pytest.mark.parametrize("kind", [tg.MMC, tg.PCALDA])
@pytest.mark.parametrize("features", [20, 200])
def test_rounding_of_dependent_features_is_not_whitened(kind, features):
    rng = np.random.default_rng(0)
    labels = np.arange(60) % 6
    hidden = rng.normal(size=(60, 3)) + 3 * rng.normal(size=(6, 3))[labels]
    x = hidden @ rng.normal(size=(3, features)) + 100
    assert kind().fit(x.astype(np.float32), labels).rank == kind().fit(x, labels).rank <= 3
