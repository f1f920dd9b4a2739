"""Progress on stderr for work that turns out to be long."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

from torchgait import distributed

Item = TypeVar("Item")


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    """Yield `items`, with a progress bar on the main rank once they have taken two seconds."""
    return tqdm(
        items,
        description,
        total,
        leave=False,
        delay=2,
        mininterval=0.2 if sys.stderr.isatty() else 10,  # A log file keeps every redraw.
        disable=not distributed.is_main(),
    )
