"""Moved to esmm.describing."""

from esmm.describing.tasks import THUMBNAIL_PIXELS, Outcome, Result, Task

__all__ = ["THUMBNAIL_PIXELS", "Outcome", "Result", "Task"]
