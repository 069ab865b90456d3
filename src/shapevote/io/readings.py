"""The documented address of `compare_files`. It heeds people's labels, so the work is done in study/."""

from shapevote.study.compare import compare_files

__all__ = ["compare_files"]
