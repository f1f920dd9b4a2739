"""Base classes that both of Lightning's packages accept.

`pytorch_lightning` and `lightning.pytorch` are the same code under two names, and each checks for
instances of its own classes.
"""

import pytorch_lightning

try:
    import lightning.pytorch as unified
except ImportError:
    from pytorch_lightning import Callback, LightningDataModule
else:

    class Callback(pytorch_lightning.Callback, unified.Callback):  # type: ignore[no-redef, misc]
        """A callback for either package's trainer."""

    class LightningDataModule(  # type: ignore[no-redef, misc]
        pytorch_lightning.LightningDataModule, unified.LightningDataModule
    ):
        """A data module for either package's trainer."""


__all__ = ["Callback", "LightningDataModule"]
