"""The documented address of `measure_table`. It heeds people's labels, so the work is done in study/."""

from shapevote.study.measure import measure_table

__all__ = ["measure_table"]
