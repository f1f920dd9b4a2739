"""The principal axes of a set of samples, from the smaller of its two product matrices."""

from collections.abc import Callable

import torch
from torch import Tensor

_PRODUCT_ROWS = 128


class Span:
    """The thin SVD `centred = scores @ diag(spreads) @ axes.T` of `(..., N, D)` float64 samples.

    Only the factor on the shorter side is ever formed; `mix` and `lift` apply the other.
    Components come largest first. Those that rounding could explain have a spread of 0;
    `rounding` is the variance that it adds to one entry.
    """

    def __init__(self, centred: Tensor, rounding: Tensor) -> None:
        samples, features = centred.shape[-2:]
        self.centred, self.is_wide = centred, samples < features
        # Negated, so that the largest come first; and solved in place, in LAPACK's own layout.
        self.vectors = smaller_product(centred).neg_().mT
        values = centred.new_empty(self.vectors.shape[:-1])
        torch.linalg.eigh(self.vectors, out=(values, self.vectors))
        values.neg_()
        floor = torch.maximum(
            values[..., :1] * max(samples, features) * torch.finfo(torch.float64).eps,
            rounding[..., None] * (samples**0.5 + features**0.5) ** 2,
        )
        self.spreads = values.where(values > floor, 0).sqrt()
        self.inverse_spreads = self.spreads.reciprocal().where(values > floor, 0)

    def mix(self, combine: Callable[[Tensor], Tensor]) -> Tensor:
        """Return `combine(scores)`, for a function that takes linear combinations of rows."""
        if self.is_wide:
            return combine(self.vectors) * (self.spreads > 0)[..., None, :]
        return (combine(self.centred) @ self.vectors) * self.inverse_spreads[..., None, :]

    def lift(self, directions: Tensor) -> Tensor:
        """Return `axes @ directions`, for `(..., R, K)` directions on the first R components."""
        count = directions.shape[-2]
        if not self.is_wide:
            return self.vectors[..., :count] @ directions
        weights = self.vectors[..., :count] @ (directions * self.inverse_spreads[..., :count, None])
        return (weights.mT @ self.centred).mT


def smaller_product(samples: Tensor) -> Tensor:
    """Return `samples @ samples.mT` if N < D, else `samples.mT @ samples`, in half the work."""
    rows = samples if samples.shape[-2] < samples.shape[-1] else samples.mT
    count = rows.shape[-2]
    product = rows.new_empty(*rows.shape[:-1], count)
    for start in range(0, count, _PRODUCT_ROWS):
        stop = start + _PRODUCT_ROWS
        strip = rows[..., :stop, :] @ rows[..., start:stop, :].mT
        product[..., :stop, start:stop], product[..., start:stop, :stop] = strip, strip.mT
    return product
