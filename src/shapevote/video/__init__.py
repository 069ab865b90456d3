"""Capturing and drawing video."""
