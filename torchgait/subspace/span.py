"""The principal axes of a set of samples, from the smaller of its two product matrices."""

import torch
from torch import Tensor

_PRODUCT_ROWS = 192


class Span:
    """The thin SVD `centred = scores @ diag(spreads) @ axes.T` of `(..., N, D)` float64 samples.

    Only the factor on the shorter side is ever formed; `mix` and `lift` apply the other.
    Components come largest first. Those that rounding could explain have a spread of 0;
    `rounding` is the variance that it adds to one entry.
    """

    def __init__(self, centred: Tensor, rounding: Tensor) -> None:
        samples, features = centred.shape[-2:]
        self.centred, self.is_wide = centred, samples < features
        values, vectors = torch.linalg.eigh(_lower_gram(centred if self.is_wide else centred.mT))
        values, self.vectors = values.flip(-1), vectors.flip(-1)
        floor = torch.maximum(
            values[..., :1] * max(samples, features) * torch.finfo(torch.float64).eps,
            rounding[..., None] * (samples**0.5 + features**0.5) ** 2,
        )
        self.spreads = values.where(values > floor, 0).sqrt()
        self.inverse_spreads = self.spreads.reciprocal().where(values > floor, 0)

    def mix(self, weights: Tensor) -> Tensor:
        """Return `weights @ scores` for `(..., M, N)` weights: mixtures of whitened samples."""
        if self.is_wide:
            return (weights @ self.vectors) * (self.spreads > 0)[..., None, :]
        return (weights @ self.centred @ self.vectors) * self.inverse_spreads[..., None, :]

    def lift(self, directions: Tensor) -> Tensor:
        """Return `axes @ directions`, for `(..., R, K)` directions on the first R components."""
        count = directions.shape[-2]
        if not self.is_wide:
            return self.vectors[..., :count] @ directions
        weights = self.vectors[..., :count] @ (directions * self.inverse_spreads[..., :count, None])
        return (weights.mT @ self.centred).mT


def _lower_gram(rows: Tensor) -> Tensor:
    """Return `rows @ rows.mT` on and below the diagonal, which is all that `eigh` reads."""
    count = rows.shape[-2]
    gram = rows.new_zeros(*rows.shape[:-1], count)
    for start in range(0, count, _PRODUCT_ROWS):
        stop = start + _PRODUCT_ROWS
        gram[..., start:stop, :stop] = rows[..., start:stop, :] @ rows[..., :stop, :].mT
    return gram
