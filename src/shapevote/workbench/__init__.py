"""A folder being labelled and reviewed, with no reference to any window."""
