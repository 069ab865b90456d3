"""Outlines: smooth curves through points, masks, and corresponding points from polygons."""
