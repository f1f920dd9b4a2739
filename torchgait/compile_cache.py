"""A place for Numba's compiled code where there is no other."""

import os
import tempfile
from pathlib import Path

_kept_until_exit: list[tempfile.TemporaryDirectory[str]] = []


def ensure_writable() -> None:
    """Give a read-only install with no writable home, as in many containers, a temporary cache.

    Numba refuses to define a cached function there, be it ours or umap-learn's.
    """
    home = os.path.expanduser("~")  # noqa: PTH111 (Path.home raises for a user without one.)
    user_cache = Path(os.environ.get("XDG_CACHE_HOME", home))
    places = Path(__file__).parent, user_cache
    if "NUMBA_CACHE_DIR" not in os.environ and not any(os.access(p, os.W_OK) for p in places):
        _kept_until_exit.append(tempfile.TemporaryDirectory(prefix="torchgait-"))
        os.environ["NUMBA_CACHE_DIR"] = _kept_until_exit[-1].name
