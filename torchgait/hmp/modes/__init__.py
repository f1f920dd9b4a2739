"""Motion modes and MMCM, the multimodality metric of Tokoro, Taketsugu and Ukita (WACV 2026).

`fit_modes` trains an autoencoder, lays its codes out with UMAP and clusters them with HDBSCAN.
The `ModeModel` that it returns scores predictions with torch alone.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
