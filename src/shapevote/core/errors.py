"""The errors that users are meant to read."""


class ShapevoteError(Exception):
    """Bad input. The message is one line that names the file, where there is one, and the cause."""


class RecipeError(ShapevoteError, ValueError):
    """A recipe that cannot be right. Being a `ValueError`, it lets a file's reader say where it arose."""


class Cancelled(Exception):
    """Raised by a progress callback to stop the job that called it."""
