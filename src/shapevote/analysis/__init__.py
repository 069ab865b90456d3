"""Errors and measurements."""
