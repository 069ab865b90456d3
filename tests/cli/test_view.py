import pytest
from click.testing import CliRunner

from shapevote._napari import preflight
from shapevote.cli import main


def one_line(*arguments):
    result = CliRunner().invoke(main, ["view", *map(str, arguments)])
    assert result.exit_code == 1
    (line,) = result.output.splitlines()
    return line


@pytest.fixture
def linux(monkeypatch):
    monkeypatch.setattr(preflight, "find_spec", lambda name: True)
    monkeypatch.setattr(preflight.sys, "platform", "linux")
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(preflight, "find_spec", lambda name: None)
    assert 'pip install "shapevote[viewer]"' in one_line()


def test_a_missing_library_is_named(linux, monkeypatch):
    monkeypatch.setenv("DISPLAY", ":0")
    monkeypatch.setattr(preflight, "_loads", lambda library: "cursor" not in library)
    assert one_line().endswith("apt install libxcb-cursor0")


def test_no_display_is_one_line(linux, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    assert "no display" in one_line()


def test_a_wrong_path_is_refused_before_a_window_opens(tmp_path):
    assert "no such file or folder" in one_line(tmp_path / "absent")
