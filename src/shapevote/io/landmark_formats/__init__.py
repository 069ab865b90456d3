"""Landmark file formats. Each converts between its own coordinates and ours, which no other code sees."""
