"""Evaluate stochastic human motion prediction (HMP).

Shapes: `past` is (Q, B, J, 3), `future` is (Q, T, J, 3) and `pred` is (Q, S, T, J, 3), for Q
queries, B observed frames, T predicted frames, S samples and J joints. The root joint is
subtracted in every frame and then dropped.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
