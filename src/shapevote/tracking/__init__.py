"""State carried from frame to frame."""
