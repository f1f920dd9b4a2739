"""The encoder of MMCM: one LSTM layer and a linear head turn a motion into a short code."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

CONTEXT_FRAMES = 3


def with_context(past: Tensor, future: Tensor) -> Tensor:
    """Return the motions (N, 3 + T, J, 3) that the encoder reads: each future after its past."""
    return torch.cat([past[:, -CONTEXT_FRAMES:].to(future), future], 1)


class Encoder(nn.Module):
    """Maps motions (frames, N, 3J), time first, to codes (N, code_size)."""

    def __init__(self, n_joints: int, code_size: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(3 * n_joints, code_size)
        self.head = nn.Linear(code_size, code_size)

    @classmethod
    def frozen(cls, weights: Mapping[str, Tensor], device: torch.device) -> "Encoder":
        """Return an encoder for `encode` with a copy of `weights`, drawing no random number."""
        gates, channels = weights["lstm.weight_ih_l0"].shape
        with torch.device("meta"):
            encoder = cls(channels // 3, gates // 4).to(_exact_dtype(device))
        encoder.to_empty(device=device).load_state_dict(weights)
        return encoder.requires_grad_(False).eval()

    def forward(self, motions: Tensor) -> Tensor:
        return self.head(self.final_state(motions))

    def final_state(self, motions: Tensor) -> Tensor:
        """Return the LSTM's hidden state after the last frame."""
        return self.lstm(motions)[1][0][0]

    @torch.no_grad()
    def encode(self, past: Tensor, futures: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        """Return the float32 code of each `futures[columns[i]]` joined to `past[rows[i]]`.

        A code depends on its own motion alone, and is NaN if that motion is not finite.
        """
        weight = self.head.weight
        # Blocks of one size get one kernel, so rounding is the same in any batch.
        size = 64 if weight.device.type == "cpu" else 2048
        block = weight.new_zeros(CONTEXT_FRAMES + futures.shape[1], size, self.lstm.input_size)
        motions = block.transpose(0, 1).unflatten(2, (-1, 3))
        states = weight.new_empty(len(rows), self.lstm.hidden_size, dtype=torch.float64)
        context = past[:, -CONTEXT_FRAMES:].to(weight.device)
        with torch.autocast(weight.device.type, enabled=False):
            for start in range(0, len(rows), size):
                part = slice(start, start + size)
                count = len(rows[part])
                motions[:count, :CONTEXT_FRAMES] = context.index_select(0, rows[part])
                motions[:count, CONTEXT_FRAMES:] = futures.index_select(0, columns[part])
                # Saturating gates could hide an infinity; 0 times the sum shows it.
                poison = 0 * block.sum(0).sum(1, keepdim=True)
                states[part] = (self.final_state(block) + poison)[:count]
        return torch.addmm(self.head.bias.double(), states, weight.double().T).float()


def _exact_dtype(device: torch.device) -> torch.dtype:
    """Return the narrowest type in which no TF32 or bfloat16 setting can reach an LSTM."""
    mkldnn: Any = torch.backends.mkldnn
    untouched = {mkldnn.rnn.fp32_precision, mkldnn.matmul.fp32_precision} <= {"ieee", "none"}
    # cuDNN runs float32 LSTMs in TF32 by default, and its switch is global.
    return torch.float32 if device.type == "cpu" and untouched else torch.float64
