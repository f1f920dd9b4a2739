"""The DTW peers, each driven in the fastest way that we found, and signals to feed them.

Conversions to a peer's own input type happen outside the timed call. A peer that takes a cost
matrix is timed with the making of it.
"""

import importlib.util
import warnings
from collections.abc import Callable, Sequence

import numpy as np
import pysdtw
import torch
from dtaidistance import dtw as dtai
from dtaidistance import dtw_ndim as dtai_ndim
from torch import Tensor
from torch.nn.functional import normalize
from torch.nn.utils.rnn import pad_sequence

from benchmarks.harness import Sampled

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # It asks for h5py, which no benchmark needs.
    from tslearn import metrics as tslearn_metrics

Peers = dict[str, Callable[[], object] | Sampled]
Signals = Tensor | list[Tensor]

HAS_TORCHDTW = importlib.util.find_spec("torchdtw") is not None  # It asks for Python 3.12.
if HAS_TORCHDTW:
    import torchdtw

_CELLS_PER_SAMPLE = 1e8
_CELLS_IN_MEMORY = 1e8
_PYSDTW_CUDA_LONGEST = 1024


def signals(
    count: int,
    length: int | Sequence[int],
    channels: int,
    device: torch.device,
    dtype: torch.dtype = torch.float32,
    seed: int = 0,
) -> Signals:
    """Return smooth, gait-like synthetic signals: a list if `length` is a (least, most) range."""
    random = torch.Generator().manual_seed(seed)
    least, most = (length, length) if isinstance(length, int) else length
    lengths = torch.randint(least, most + 1, (count,), generator=random)
    time = (torch.arange(most) / lengths[:, None].clamp(max=200))[..., None]
    waves = 0.02 * torch.randn(count, most, channels, generator=random)
    for harmonic in range(1, 4):
        phase = torch.rand(count, 1, channels, generator=random)
        waves += torch.sin(2 * torch.pi * (harmonic * time + phase)) / harmonic
    waves = waves.to(device, dtype)
    return waves if least == most else [wave[:n] for wave, n in zip(waves, lengths, strict=True)]


def arrays(batch: Signals) -> list[np.ndarray]:
    """Return float64 arrays, without a channel axis if there is one channel."""
    return [np.array(item.detach().cpu().squeeze(1), np.float64, order="C") for item in batch]


def costs(x: Tensor, y: Tensor, cost: str = "sqeuclidean") -> Tensor:
    """Return the frame costs of (..., N, C) and (..., M, C)."""
    if cost == "cosine":
        return 1 - normalize(x, dim=-1) @ normalize(y, dim=-1).mT
    if x.shape[-1] == 1:
        differences = x - y.mT
        return differences.square_() if cost == "sqeuclidean" else differences.abs_()
    if cost != "sqeuclidean":
        return torch.cdist(x, y, p=1 if cost == "manhattan" else 2)
    return (
        (x @ (-2 * y.mT)).add_(x.square().sum(-1)[..., None]).add_(y.square().sum(-1)[..., None, :])
    )


def _padded(batch: Signals) -> tuple[Tensor, Tensor]:
    padded = batch if isinstance(batch, Tensor) else pad_sequence(batch, batch_first=True)
    return padded, torch.tensor([len(item) for item in batch], device=padded.device)


def _sample_size(count: int, cells_each: float, on_cuda: bool, least: int = 2) -> int:
    budget = _CELLS_PER_SAMPLE * (10 if on_cuda else 1)
    return min(count, max(least, int(budget / cells_each)))


def _dtai_options(band: int | None, cost: str) -> dict[str, object]:
    inner = "squared euclidean" if cost == "sqeuclidean" else "euclidean"
    return {"window": None if band is None else band + 1, "inner_dist": inner}


def _dtai_can_run(x: Signals, cost: str) -> bool:
    return cost in ("sqeuclidean", "euclidean") or (cost == "manhattan" and x[0].shape[1] == 1)


def hard_matrix(
    x: Signals, y: Signals, band: int | None = None, cost: str = "sqeuclidean"
) -> Peers:
    """Return the peers for all pairs. They do as many rows as take a fraction of a second."""
    (rows, row_lengths), (columns, column_lengths) = _padded(x), _padded(y)
    cells = rows.shape[1] * columns.shape[1]
    count = _sample_size(len(x), cells * len(y) * (1 + rows.shape[2] / 8), rows.is_cuda)
    share, peers = count / len(x), {}
    if _dtai_can_run(x, cost):
        series, module = arrays(x[:count]) + arrays(y), dtai_ndim if rows.shape[2] > 1 else dtai
        options = {"block": ((0, count), (count, len(series))), **_dtai_options(band, cost)}
        peers["dtaidistance"] = Sampled(
            lambda: module.distance_matrix_fast(series, compact=True, **options), share
        )
    if HAS_TORCHDTW and band is None and cells * len(y) <= 5 * _CELLS_IN_MEMORY:
        step = max(1, int((_CELLS_IN_MEMORY if rows.is_cuda else 4e6) / (cells * len(y))))

        def in_blocks() -> None:
            for start in range(0, count, step):
                block = slice(start, min(start + step, count))
                table = costs(rows[block].flatten(0, 1), columns.flatten(0, 1), cost)
                table = table.view(-1, rows.shape[1], *columns.shape[:2]).transpose(1, 2)
                torchdtw.dtw_batch(table, row_lengths[block], column_lengths, symmetric=False)

        peers["torchdtw"] = Sampled(in_blocks, share)
    return peers


def hard_pairs(x: Signals, y: Signals, band: int | None = None, cost: str = "sqeuclidean") -> Peers:
    """Return the peers for pairs. dtaidistance has no batched call, so it is called on each."""
    (rows, row_lengths), (columns, column_lengths) = _padded(x), _padded(y)
    cells = rows.shape[1] * columns.shape[1]
    count = _sample_size(len(x), cells * (1 + rows.shape[2] / 8), rows.is_cuda, least=1)
    share, peers = count / len(x), {}
    if _dtai_can_run(x, cost):
        pairs = list(zip(arrays(x[:count]), arrays(y[:count]), strict=True))
        module, options = dtai_ndim if rows.shape[2] > 1 else dtai, _dtai_options(band, cost)
        peers["dtaidistance"] = Sampled(
            lambda: [module.distance_fast(a, b, use_pruning=False, **options) for a, b in pairs],
            share,
        )
    if HAS_TORCHDTW and band is None and cells * count <= 5 * _CELLS_IN_MEMORY:
        if isinstance(x, Tensor) and count > 1:
            lengths = row_lengths[:count], column_lengths[:1]

            def call() -> object:
                table = costs(rows[:count], columns[:count], cost)[:, None]
                return torchdtw.dtw_batch(table, *lengths, symmetric=False)
        else:
            tensors = list(zip(x[:count], y[:count], strict=True))

            def call() -> object:
                return [torchdtw.dtw(costs(a, b, cost)) for a, b in tensors]

        peers["torchdtw"] = Sampled(call, share)
    return peers


def soft_pairs(x: Tensor, y: Tensor, gamma: float, band: int | None = None) -> Peers:
    """Return the peers for the forward and the backward pass of soft-DTW."""
    count = _sample_size(len(x), 16 * x.shape[1] * y.shape[1], False) if x.is_cpu else len(x)
    on_cuda = x.is_cuda and max(x.shape[1], y.shape[1]) <= _PYSDTW_CUDA_LONGEST
    first, second = ((part[:count] if on_cuda else part[:count].cpu()).detach() for part in (x, y))
    loss = pysdtw.SoftDTW(gamma, use_cuda=on_cuda, bandwidth=band)
    first.requires_grad_()
    call = Sampled(lambda: torch.autograd.grad(loss(first, second).sum(), first), count / len(x))
    return {"pysdtw" if on_cuda or x.is_cpu else "pysdtw on the CPU": call}


def soft_matrix(x: Tensor, y: Tensor, gamma: float) -> Peers:
    """Return the peers for all pairs under soft-DTW, without gradients."""
    count = _sample_size(len(x), 40 * x.shape[1] * y.shape[1] * len(y), False, least=1)
    first, second = x[:count].repeat_interleave(len(y), 0), y.repeat(count, 1, 1)
    loss, numbers = pysdtw.SoftDTW(gamma, use_cuda=x.is_cuda), (x.cpu().numpy(), y.cpu().numpy())
    return {
        "pysdtw": Sampled(lambda: loss(first, second), count / len(x)),
        "tslearn": Sampled(
            lambda: tslearn_metrics.cdist_soft_dtw(numbers[0][:1], numbers[1], gamma), 1 / len(x)
        ),
    }
