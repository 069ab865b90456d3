import tempfile

from shapevote.core.cache import can_write


def test_a_folder_is_probed_without_tempfile_which_hangs_on_windows(tmp_path, monkeypatch):
    monkeypatch.delattr(tempfile, "TemporaryFile")
    (tmp_path / "file").touch()
    assert can_write(tmp_path / "new") and not any((tmp_path / "new").iterdir())
    assert not can_write(tmp_path / "file" / "below")
