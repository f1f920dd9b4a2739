"""The finished steps of a fit, kept in one file so that an interrupted fit can go on."""

import json
from pathlib import Path
from typing import Any

from torch import Tensor

from torchgait import storage
from torchgait.errors import StrPath

FORMAT = storage.Format("mode fit progress", 1)


class Progress:
    """Named results, each a nest of dicts, lists, JSON values and tensors.

    `key` stands for the data and the settings of the fit. A file from a fit with another key is
    ignored, and replaced at the first result. Without a `path`, nothing is written.
    """

    def __init__(self, path: StrPath | None, key: str) -> None:
        self.path, self.key = path, key
        self.results: dict[str, Any] = {}
        if path is not None and Path(path).exists():
            tensors, settings = FORMAT.load(path)
            if settings["key"] == key:
                self.results = _unpack(settings["results"], tensors)

    def record(self, name: str, result: Any) -> None:
        """Keep a result, and write the file."""
        self.results[name] = result
        if self.path is not None:
            text, tensors = _pack(self.results)
            FORMAT.save(self.path, tensors, {"key": self.key, "results": text})


def _pack(nest: Any) -> tuple[str, dict[str, Tensor]]:
    tensors: dict[str, Tensor] = {}

    def reference(tensor: Tensor) -> dict[str, str]:
        tensors[name := str(len(tensors))] = tensor
        return {"tensor": name}

    return json.dumps(nest, default=reference), tensors


def _unpack(text: str, tensors: dict[str, Tensor]) -> Any:
    def restore(members: dict[str, Any]) -> Any:
        if set(members) == {"tensor"}:
            return tensors[members["tensor"]]
        # JSON made text of the integer keys in the optimiser's state.
        return {int(key) if key.isdecimal() else key: value for key, value in members.items()}

    return json.loads(text, object_hook=restore)
