"""Scores of class separability, ranking and segmentation: pure functions of tensors."""

from torchgait.metrics.class_separability import separability
from torchgait.metrics.rank_based import Ranking, accept_threshold, ranking

__all__ = ["Ranking", "accept_threshold", "ranking", "separability"]
