import pytest

from shapevote import ShapevoteError
from shapevote.io.atomic import atomic_path, check_writable


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("old")
    with pytest.raises(ShapevoteError, match=r"table.csv: cannot be written"), atomic_path(path) as temporary:
        temporary.write_text("half")
        raise OSError(28, "No space left on device")
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_checking_a_path_creates_nothing(tmp_path):
    check_writable(tmp_path / "new" / "folders" / "model")
    assert not list(tmp_path.iterdir())
