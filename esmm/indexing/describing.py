"""Moved to esmm.describing."""

from esmm.describing import describe

__all__ = ["describe"]
