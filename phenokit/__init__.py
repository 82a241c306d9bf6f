"""Phenotyping from electronic health records.

The public names are listed in ``__init__.pyi``, where type checkers see them too. Each is imported on first use, so
that ``import phenokit`` stays instant.
"""

import lazy_loader

from phenokit.core.version import __version__ as __version__

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
