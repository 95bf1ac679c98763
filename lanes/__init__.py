"""A lab for networks that mix activation functions.

`__init__.pyi` names the public API. It loads on first use, so that `lanes --help` need not wait for torch.
"""

import lazy_loader

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
