"""Simulated films and scans."""
