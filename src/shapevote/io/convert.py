"""The documented address of `convert`. It heeds people's labels, so the work is done in study/."""

from shapevote.study.convert import convert

__all__ = ["convert"]
