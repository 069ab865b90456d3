"""Images, labels, shapes, recipes and errors."""
