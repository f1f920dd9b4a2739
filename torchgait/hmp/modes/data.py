"""Training motions in batches, for the autoencoder."""

from typing import Any

import torch
from pytorch_lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader, DistributedSampler

from torchgait import hmp
from torchgait.hmp.modes.encoder import with_context


class MotionData(LightningDataModule):
    """The training windows of `load_dataset(data, protocol)`, as batches for `AutoEncoder`.

    `n_joints`, `up_axis` and `scale` are the autoencoder's arguments that follow from the data,
    and `windows` is what `fit_modes` needs afterwards.
    """

    def __init__(
        self,
        data: str,
        protocol: str | None = None,
        stride: int | None = None,
        batch_size: int = 64,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self.dataset = hmp.load_dataset(data, protocol, seed=seed)
        self.windows = self.dataset.windows("train", stride)
        self.motions = with_context(self.windows.past, self.windows.future).float()
        self.n_joints, self.up_axis = self.motions.shape[2], self.dataset.protocol.up_axis
        self.scale = root_mean_square(self.motions)
        self.batch_size, self.seed = batch_size, seed

    def train_dataloader(self) -> DataLoader:
        rank, ranks = (
            (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)
        )
        return motion_loader(self.motions, self.batch_size, self.seed, rank, ranks)


def motion_loader(motions: Any, batch_size: int, seed: int, rank: int, ranks: int) -> DataLoader:
    """Return one rank's batches, in an order that follows from the seed and the epoch alone."""
    sampler: DistributedSampler = DistributedSampler(motions, ranks, rank, seed=seed)
    return DataLoader(motions, batch_size, sampler=sampler, generator=torch.Generator())


def root_mean_square(motions: Tensor) -> float:
    """Return the size of a typical coordinate."""
    return float(motions[:, 0].double().square().mean().sqrt())
