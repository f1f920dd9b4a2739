"""What the learned subspaces share: checks, buffers, `transform` and loading."""

from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from torchgait.distances.euclidean import common_batch
from torchgait.labels import Labels, encode_labels
from torchgait.tensors import TensorLike, as_float, exact_matmul, require_same_device

Fitted = TypeVar("Fitted", bound="Subspace")


@dataclass(frozen=True)
class Problem:
    """A checked learning set, or a batch of them, in float64."""

    mean: Tensor  # (..., D)
    centred: Tensor  # (..., N, D), a private copy
    classes: Tensor  # (..., N), numbered from 0 in each problem
    averaging: Tensor  # (..., C, N): times the samples, the class means; 0 for a padding class
    rounding: Tensor  # (...): a bound on the variance that the input's type adds to an entry
    dtype: torch.dtype

    @classmethod
    def of(cls, x: TensorLike, labels: Labels) -> "Problem":
        """Check and centre the arguments of `fit`."""
        x = as_float(x, "x").detach()
        if x.ndim < 2 or x.numel() == 0:
            raise ValueError(f"x must be (..., samples, features), got shape {tuple(x.shape)}")
        classes = number_per_problem(x, labels=labels)
        if (classes.amax(-1) == 0).any():
            raise ValueError("labels must hold at least two classes in every problem, but has one")
        centred = x.to(torch.float64, memory_format=torch.contiguous_format, copy=True)
        size = torch.linalg.vector_norm(centred, dim=-1)
        if not size.isfinite().all():
            where = ", ".join(map(str, (~size.isfinite()).nonzero()[0].tolist()))
            raise ValueError(f"x[{where}] holds a NaN or an infinite value")
        mean = centred.mean(-2)
        centred -= mean[..., None, :]
        members = nn.functional.one_hot(classes).mT.double()
        averaging = members / members.sum(-1, keepdim=True).clamp_min(1)
        rounding = size.square().mean(-1) / x.shape[-1] * torch.finfo(x.dtype).eps ** 2
        return cls(mean, centred, classes, averaging, rounding, x.dtype)


def number_per_problem(x: Tensor, **labels: Labels) -> Tensor:
    """Return one label per sample of `x`, renumbered from 0 in each problem of the batch."""
    (name,), (codes,) = labels, encode_labels(**labels)
    if codes.shape not in (x.shape[:-1], x.shape[-2:-1]):
        raise ValueError(
            f"{name} has shape {tuple(codes.shape)}, but x of shape {tuple(x.shape)} is read as "
            "(..., samples, features) and needs one per sample; flatten each sample to a vector"
        )
    ordered, order = codes.sort(-1)
    numbers = (ordered.diff(prepend=ordered[..., :1]) > 0).cumsum(-1)
    return codes.scatter(-1, order, numbers).to(x.device).expand(x.shape[:-1])


class Subspace(nn.Module):
    """A learned map `(x - mean) @ projection` from samples to templates.

    Buffers: `mean` `(..., D)`, `projection` `(..., D, K)` and `rank` `(...)`. In a batch of
    problems K is the largest rank, and the columns past a problem's own rank are 0.
    """

    mean: Tensor
    projection: Tensor
    rank: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.empty(0))
        self.register_buffer("projection", torch.empty(0, 0))
        self.register_buffer("rank", torch.tensor(0))

    def fit(self: Fitted, x: TensorLike, labels: Labels) -> Fitted:
        """Learn from `(..., N, D)` samples, with `(..., N)` or `(N,)` integer or text labels."""
        raise NotImplementedError

    def distance_matrix(self, a: TensorLike, b: TensorLike | None = None) -> Tensor:
        """Return this method's distances `(..., A, B)` between two sets of templates."""
        raise NotImplementedError

    def transform(self, x: TensorLike) -> Tensor:
        """Map `(..., N, D)` samples to `(..., N, K)` templates, with gradients to `x`."""
        x = self._checked(x, "x", "features", axis=-2)
        centred = x - self.mean.to(x.dtype)[..., None, :]
        return exact_matmul(centred, self.projection.to(x.dtype))

    def forward(self, x: TensorLike) -> Tensor:
        """The same as `transform`."""
        return self.transform(x)

    def _templates(self, a: TensorLike, b: TensorLike | None) -> tuple[Tensor, Tensor | None]:
        unit = "template features, as `transform` returns them"
        first = self._checked(a, "a", unit, axis=-1)
        return first, None if b is None else self._checked(b, "b", unit, axis=-1)

    def _checked(self, value: TensorLike, name: str, unit: str, axis: int) -> Tensor:
        if self.mean.numel() == 0:
            raise ValueError(f"this {type(self).__name__} is not fitted: call fit first")
        rows, width = as_float(value, name), self.projection.shape[axis]
        if rows.ndim < 2 or rows.shape[-1] != width:
            shape = tuple(rows.shape)
            raise ValueError(f"{name} must be (..., samples, {width}) {unit}; got shape {shape}")
        require_same_device(**{name: rows, "the fitted module": self.projection})
        common_batch(**{name: rows, "the projection": self.projection})
        return rows

    def _keep(self, problem: Problem, projection: Tensor, kept: Tensor) -> Tensor:
        """Store the columns marked in `kept`, which come first. Return the sign given to each."""
        self.rank = kept.sum(-1)
        width = max(1, int(self.rank.max()))
        projection = projection[..., :width]
        largest = projection.gather(-2, projection.abs().argmax(-2, keepdim=True))
        signs = largest.sign() * kept[..., None, :width]
        self.mean = problem.mean.to(problem.dtype)
        self.projection = (projection * signs).to(problem.dtype).contiguous()
        return signs

    def _load_from_state_dict(
        self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any
    ) -> None:
        # The buffers' shapes and types come from fitting, so a new module takes the stored ones.
        for name, buffer in list(self.named_buffers(recurse=False)):
            if isinstance(stored := state_dict.get(prefix + name), Tensor):
                setattr(self, name, torch.empty_like(stored, device=buffer.device))
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)
