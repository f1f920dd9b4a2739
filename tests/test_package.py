import os
import subprocess
import sys
from pathlib import Path

from torchgait import compile_cache


def test_the_import_and_the_help_load_no_torch():
    command = [sys.executable, "-X", "importtime", "-m", "torchgait", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "torchgait.cli" in imported
    assert not imported & {"torch", "numpy", "numba"}


def test_numba_gets_a_private_cache_only_when_nothing_else_is_writable(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path).name != "torchgait")
    compile_cache.ensure_writable()
    assert os.environ == {}
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    compile_cache.ensure_writable()
    assert Path(os.environ["NUMBA_CACHE_DIR"]).is_dir()
