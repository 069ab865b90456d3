from pathlib import Path

import pytest

from shapevote.batch.tasks import cause_of
from shapevote.io.reading import file_error


@pytest.mark.parametrize(
    ("cause", "shown"),
    [
        ("the file is empty", "the file is empty"),
        ("cannot be read: Permission denied", "cannot be read: Permission denied"),
        (
            "cannot be read: invalid literal for int(): 'Smith^Jo'",
            "cannot be read: invalid literal for int(): ...",
        ),
        ("cannot be read: no data in /films/Smith Jo/1.raw", "cannot be read: no data in ..."),
        (r"cannot be read: no data in C:\films\Smith\1.raw", "cannot be read: no data in ..."),
    ],
)
def test_a_cause_quotes_no_path_and_no_header(cause, shown):
    path = Path("/films/Smith Jo/1.mhd")
    assert cause_of(file_error(path, cause), path) == shown
