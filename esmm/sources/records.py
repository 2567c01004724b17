"""Moved to esmm.records."""

from esmm.records import KEY, record_of, restore

__all__ = ["KEY", "record_of", "restore"]
