"""Recognition and segmentation scores, beside scikit-learn."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from sklearn import metrics as sk
from sklearn.metrics.cluster import contingency_matrix

from benchmarks.harness import Workload
from torchgait import metrics


def workloads(device: torch.device) -> Iterator[Workload]:
    yield from recognition(device)
    yield from segmentation(device)


def recognition(device: torch.device) -> Iterator[Workload]:
    rng, labels = np.random.default_rng(0), np.arange(2562) % 54
    x = (rng.normal(size=(2562, 53)) + 0.5 * rng.normal(size=(54, 53))[labels]).astype(np.float32)
    distances = sk.pairwise_distances(x)

    def verification() -> tuple[float, float]:
        upper = np.triu_indices(len(x), 1)
        same, scores = (labels[:, None] == labels)[upper], -distances[upper]
        return sk.roc_auc_score(same, scores), sk.average_precision_score(same, scores)

    yield Workload(
        "ranking, 2,562 x 2,562",
        partial(metrics.ranking, torch.tensor(distances, device=device), labels),
        {"scikit-learn AUC and AP": verification},
    )
    yield Workload(
        "separability, 2,562 x 53",
        partial(metrics.separability, torch.tensor(x, device=device), labels),
        {
            "scikit-learn DBI and SC": lambda: (
                sk.davies_bouldin_score(x, labels),
                sk.silhouette_score(x, labels),
            )
        },
    )


def segmentation(device: torch.device) -> Iterator[Workload]:
    found, true = boxes((25, 40, 50), shift=0), boxes((10, 10, 10), shift=3)

    def from_contingency() -> float:
        table = contingency_matrix(true.ravel(), found.ravel(), sparse=True)
        whole = np.asarray(table.sum(0))[0, table.indices]
        return np.minimum(table.data, whole - table.data).sum() / true.size

    volumes = [torch.tensor(labels, device=device) for labels in (found, true)]
    yield Workload(
        "undersegmentation_error, 100 x 480 x 640",
        partial(metrics.undersegmentation_error, *volumes),
        {"scikit-learn contingency_matrix": from_contingency},
    )
    yield Workload(
        "boundary_recall, 100 x 480 x 640", partial(metrics.boundary_recall, *volumes, 2)
    )


def boxes(counts: tuple[int, int, int], shift: int) -> np.ndarray:
    """Cut a 100 x 480 x 640 volume into `counts` boxes along its axes, with shuffled labels."""
    sizes = zip((100, 480, 640), counts, strict=True)
    cells = [(np.arange(size) + shift) % size * count // size for size, count in sizes]
    return np.random.default_rng(0).permutation(np.prod(counts)).reshape(counts)[np.ix_(*cells)]
