"""LDA with a shrunk within-class covariance."""

import torch
from torch import Tensor

from torchgait.distances.euclidean import cosine_matrix
from torchgait.labels import Labels
from torchgait.subspace.base import Problem, Subspace
from torchgait.subspace.span import Span
from torchgait.tensors import TensorLike


class ShrinkageLDA(Subspace):
    """LDA with a Ledoit-Wolf-shrunk within-class covariance, compared by cosine distance."""

    def fit(self, x: TensorLike, labels: Labels, groups: Labels | None = None) -> "ShrinkageLDA":
        """Learn from `(..., N, D)` samples, with `(..., N)` or `(N,)` integer or text labels."""
        problem = Problem.of(x, labels)
        samples, features = problem.centred.shape[-2:]
        span = Span(problem.centred, problem.rounding)
        scores = span.mix(torch.eye(samples).to(span.spreads)) * span.spreads[..., None, :]
        means = problem.averaging @ scores
        residuals = scores - (problem.averaging > 0).double().mT @ means
        within = residuals.mT @ residuals / samples
        level = within.diagonal(0, -2, -1).sum(-1) / features
        size = within.square().sum((-2, -1))
        noise = (residuals.square().sum(-1).square().mean(-1) - size) / samples
        share = (noise / (size - features * level**2)).nan_to_num(1.0).clamp(1e-3, 1)
        identity = torch.eye(within.shape[-1]).to(within)
        ridge = (share * level).clamp_min(span.spreads[..., 0] ** 2 * 1e-14)
        root = torch.linalg.cholesky(
            (1 - share)[..., None, None] * within + ridge[..., None, None] * identity
        )
        whitened = torch.linalg.solve_triangular(root, means.mT, upper=False)
        directions, margins, _ = torch.linalg.svd(whitened, full_matrices=False)
        projection = span.lift(torch.linalg.solve_triangular(root.mT, directions, upper=True))
        self._keep(problem, projection, margins > margins[..., :1] * 1e-8)
        return self

    def distance_matrix(self, a: TensorLike, b: TensorLike | None = None) -> Tensor:
        """Return cosine distances, in [0, 2]."""
        return cosine_matrix(*self._templates(a, b))
