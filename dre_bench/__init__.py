"""A benchmark harness for density-ratio estimation. The names in ``__all__`` are the public interface."""

import lazy_loader

from dre_bench.released.moved import keep_old_names

__version__ = "0.5.0"
# The names are listed in __init__.pyi, and imported on first use so that `--help` and workers start quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

keep_old_names()
