"""Atomic writes, and the versioned safetensors files that hold everything torchgait stores."""

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from torchgait.errors import FileError, StrPath


@contextmanager
def atomic_path(path: StrPath) -> Iterator[Path]:
    """Yield a scratch path, which replaces `path` only if the block finishes."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise FileError(path, "cannot be written: it is not a regular file")
    scratch = target.with_name(f".torchgait-{secrets.token_hex(6)}.partial")
    try:
        scratch.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, scratch)
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(target)
    except OSError as error:
        raise FileError(path, f"cannot be written: {error.strerror or error}") from error
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: StrPath, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def check_outputs(outputs: Iterable[StrPath | None], inputs: Iterable[StrPath | None]) -> None:
    """Refuse, before long work starts, an output that has no folder or would replace an input.

    An input that is a folder protects the files in its subfolders, where recordings live.
    """
    sources = [Path(source) for source in inputs if source is not None and Path(source).exists()]
    claimed: set[Path] = set()
    for output in (Path(output) for output in outputs if output is not None):
        if output.is_dir():
            raise FileError(output, "is a folder; name a file to write")
        if not output.resolve().parent.is_dir():
            raise FileError(output, "cannot be written: its folder does not exist")
        if output.resolve() in claimed:
            raise FileError(output, "is named for two outputs")
        claimed.add(output.resolve())
        if not output.exists():
            continue
        for source in sources:
            if any(file.is_file() and output.samefile(file) for file in _files_of(source)):
                raise FileError(output, f"would overwrite the input {source}; choose another name")


def _files_of(source: Path) -> Iterable[Path]:
    return source.rglob("*") if source.is_dir() else [source]


def fingerprint(tensors: Mapping[str, Tensor], settings: Any = None) -> str:
    """Return a SHA-256 of named tensors and JSON-like settings that is the same on any device."""
    layout = {name: [str(tensor.dtype), *tensor.shape] for name, tensor in tensors.items()}
    digest = hashlib.sha256(json.dumps([layout, settings], sort_keys=True).encode())
    for name in sorted(tensors):
        flat = tensors[name].detach().cpu().contiguous().view(-1)
        if len(flat):
            digest.update(flat.as_strided(flat.shape, (1,)).view(torch.uint8).numpy().data)
    return digest.hexdigest()


@dataclass(frozen=True)
class Format:
    """One kind of stored file: tensors, JSON settings, a format version and a checksum."""

    kind: str
    version: int

    def save(self, path: StrPath, tensors: Mapping[str, Tensor], settings: Any) -> None:
        """Write the file whole or not at all."""
        # safetensors refuses tensors that share memory, so each gets its own.
        own = {
            name: tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
            for name, tensor in tensors.items()
        }
        text = json.dumps(settings)
        metadata = {
            "kind": self.kind,
            "format_version": str(self.version),
            "settings": text,
            "sha256": fingerprint(own, text),
        }
        with atomic_path(path) as scratch:
            scratch.write_bytes(safetensors.torch.save(own, metadata))

    def load(self, path: StrPath) -> tuple[dict[str, Tensor], Any]:
        """Return the tensors, on the CPU, and the settings."""
        with _open(path) as file:
            metadata = file.metadata() or {}
            self._check_header(path, metadata)
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        if fingerprint(tensors, metadata.get("settings")) != metadata.get("sha256"):
            raise FileError(path, "is damaged: its contents do not match its checksum")
        return tensors, json.loads(metadata["settings"])

    def matches(self, path: StrPath) -> bool:
        """Tell from the header alone whether a stored file is of this kind."""
        with _open(path) as file:
            return (file.metadata() or {}).get("kind") == self.kind

    def _check_header(self, path: StrPath, metadata: Mapping[str, str]) -> None:
        kind, version = metadata.get("kind"), metadata.get("format_version", "")
        if kind is None or not version.isdecimal():
            raise FileError(path, f"is not a torchgait {self.kind} file")
        if kind != self.kind:
            raise FileError(path, f"is a {kind} file, but a {self.kind} file is needed")
        if int(version) > self.version:
            problem = f"has format version {version}, and this release reads up to {self.version}"
            raise FileError(path, f"{problem}; upgrade torchgait")


@contextmanager
def _open(path: StrPath) -> Iterator[Any]:
    if not Path(path).is_file():
        raise FileError(path, "is not a file" if Path(path).exists() else "does not exist")
    try:
        with safe_open(os.fspath(path), framework="pt") as file:
            yield file
    except (SafetensorError, OSError) as error:
        raise FileError(path, f"is damaged or is not a torchgait file ({error})") from error
