"""Moved to esmm.describing."""

from esmm.describing.pool import Pool, cores

__all__ = ["Pool", "cores"]
