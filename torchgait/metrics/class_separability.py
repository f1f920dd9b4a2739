"""The four class separability coefficients of Balazia and Sojka, under any distance."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from torchgait.distances.euclidean import euclidean_matrix
from torchgait.labels import Labels, class_members, encode_labels
from torchgait.metrics.pairs import DistanceBlocks, Distances
from torchgait.tensors import TensorLike, as_float

Templates = Tensor | list[Tensor]


@torch.no_grad()
def separability(
    templates: TensorLike | Sequence[TensorLike],
    labels: Labels,
    distance: Callable[[Any, Any], TensorLike] | None = None,
    *,
    centroid: Callable[[Any], Tensor] | None = None,
    distances: Distances | None = None,
) -> dict[str, float]:
    """Return the Davies-Bouldin and Dunn indices, the silhouette and Fisher's ratio.

    With `s_c` the mean distance of class c to its centroid `m_c`, and `m` the centroid of all:

    - `dbi`: the mean over c of the largest `(s_c + s_k) / d(m_c, m_k)`. Lower is better.
    - `di`: the smallest `d(m_c, m_k)` over the largest `s_c`.
    - `sc`: the mean of `(b - a) / max(a, b)`, where `a` is a template's mean distance to its own
      class, itself included, and `b` that to the nearest other class.
    - `fdr`: the mean `d(m_c, m)` over the mean distance of a template to its centroid.

    `templates` is `(N, ...)` or a list of tensors. `distance(a, b)` takes two such sets and returns
    their matrix; the default is Euclidean. `centroid(members)` returns one template; the default
    is the mean, or the medoid if the templates differ in shape. `distances` saves computing the
    `(N, N)` matrix again, and is given as for `ranking`.

    >>> scores = separability(torch.tensor([[0.0], [2.0], [10.0], [12.0]]), [0, 0, 1, 1])
    >>> {name: round(value, 3) for name, value in scores.items()}
    {'dbi': 0.2, 'di': 10.0, 'sc': 0.899, 'fdr': 5.0}
    """
    items = _as_templates(templates)
    (codes,) = encode_labels(labels=labels)
    if codes.shape != (len(items),):
        raise ValueError(f"labels has shape {tuple(codes.shape)}, for {len(items)} templates")
    classes = len(codes.unique())
    if classes < 2:
        raise ValueError(f"labels must hold at least two classes, but has {classes}")
    if distance is None and distances is not None:
        raise ValueError("distances needs the distance function too, to measure centroids with")
    is_ragged = isinstance(items, list) and len({item.shape for item in items}) > 1
    if distance is None and is_ragged:
        raise ValueError("templates of different shapes need a distance, such as dtw_matrix")
    measure = distance or _euclidean

    def between(a: Templates, b: Templates) -> Tensor:
        matrix = as_float(measure(a, b), "distance").double().cpu()
        if not matrix.isfinite().all():
            raise ValueError("the distance to a class centroid is NaN or infinite")
        return matrix

    def among(rows: Tensor, _: Tensor) -> Tensor:
        return as_float(measure(_take(items, rows), items), "distance")

    blocks = DistanceBlocks(among if distances is None else distances, len(codes), len(codes))
    own, nearest_other, overall = _mean_distances(blocks, codes, classes)
    members = class_members(codes, classes)
    if centroid is None and is_ragged:
        centres = _take(items, torch.stack([rows[own[rows].argmin()] for rows in members]))
        middle = _take(items, overall.argmin()[None])
    else:
        average = centroid or _mean
        centres = _like(items, [average(_take(items, rows)) for rows in members])
        middle = _like(items, [average(items)])

    spreads = torch.stack(
        [between(_take(items, rows), centres[c : c + 1]).mean() for c, rows in enumerate(members)]
    )
    gaps = between(centres, centres).fill_diagonal_(torch.inf)
    # Coinciding centroids are the worst case, also where the classes have no spread: 0 / 0.
    overlaps = ((spreads[:, None] + spreads) / gaps).where(gaps > 0, torch.inf)
    scores = {
        "dbi": overlaps.amax(1).mean(),
        "di": _ratio(gaps.min(), spreads.max()),
        "sc": _ratio(nearest_other - own, torch.maximum(own, nearest_other)).mean(),
        "fdr": _ratio(between(centres, middle).mean(), spreads[codes].mean()),
    }
    return {name: float(score) for name, score in scores.items()}


def _mean_distances(blocks: DistanceBlocks, codes: Tensor, classes: int) -> Tensor:
    """Return each template's mean distance to its own class, to the nearest other, and to all."""
    sizes, means = codes.bincount(), torch.empty(3, len(codes), dtype=torch.float64)
    for rows, block in blocks.blocks():
        sums = block.new_zeros(len(rows), classes)
        sums.scatter_add_(1, codes.to(block.device).expand_as(block), block)
        sums = sums.cpu().double()
        to_class, own = sums / sizes, codes[rows, None]
        means[0, rows] = to_class.gather(1, own)[:, 0]
        means[1, rows] = to_class.scatter(1, own, torch.inf).amin(1)
        means[2, rows] = sums.sum(1) / len(codes)
    return means


def _as_templates(templates: TensorLike | Sequence[TensorLike]) -> Templates:
    if isinstance(templates, Sequence):
        return [as_float(item, f"templates[{index}]") for index, item in enumerate(templates)]
    stacked = as_float(templates, "templates")
    if stacked.ndim == 0:
        raise ValueError("templates must be (N, ...), got a single number")
    return stacked


def _take(items: Templates, rows: Tensor) -> Templates:
    return items[rows] if isinstance(items, Tensor) else [items[row] for row in rows.tolist()]


def _like(items: Templates, chosen: list[Tensor]) -> Templates:
    return torch.stack(chosen) if isinstance(items, Tensor) else chosen


def _stacked(items: Templates) -> Tensor:
    return items if isinstance(items, Tensor) else torch.stack(items)


def _mean(items: Templates) -> Tensor:
    return _stacked(items).mean(0)


def _euclidean(a: Templates, b: Templates) -> Tensor:
    return euclidean_matrix(_stacked(a).reshape(len(a), -1), _stacked(b).reshape(len(b), -1))


def _ratio(top: Tensor, bottom: Tensor) -> Tensor:
    return (top / bottom).where(top != 0, 0)
