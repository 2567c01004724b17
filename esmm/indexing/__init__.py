"""Changing a collection. Start at pipeline.py, which reads top to bottom."""
