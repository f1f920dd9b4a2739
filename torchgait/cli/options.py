"""Options that several commands share."""

from typing import Annotated

import typer

DeviceOption = Annotated[
    str | None, typer.Option(help="Where to compute, such as cpu or cuda:1. Default: CUDA if there.")
]
SeedOption = Annotated[int, typer.Option(help="Seed of everything random.")]
