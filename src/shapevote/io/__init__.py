"""File formats, one to a module."""
