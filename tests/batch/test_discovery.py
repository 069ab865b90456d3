import os
import sys

import pytest

from shapevote.batch.discovery import common_root, find_files, printable, stable_id

needs_links = pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")


def make(top, *names):
    for name in names:
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(name, errors="replace")


def found(*paths):
    return sorted(each.relative for each in find_files(paths, common_root(paths), lambda folder: set()))


def test_names_start_from_the_common_parent(tmp_path):
    make(tmp_path, "a/x/1", "a/2", "b/1", "b/shapevote-labels/labels.json")
    assert found(tmp_path / "a") == ["2", "x/1"]
    assert found(tmp_path / "a" / "x" / "1") == ["1"]
    assert found(tmp_path / "a" / "x", tmp_path / "b") == ["a/x/1", "b/1"]
    assert found(tmp_path / "a", tmp_path / "a" / "x") == ["2", "x/1"]


@needs_links
def test_links_are_followed_once_and_never_round_or_up(tmp_path):
    make(tmp_path, "in/a/1", "elsewhere/deep/2", "private/3")
    links = {"a/loop": "in", "again": "in/a", "up": ".", "b": "elsewhere/deep", "c": "elsewhere"}
    for name, target in (links | {"self": "in/self", "broken": "gone"}).items():
        (tmp_path / "in" / name).symlink_to(tmp_path / target)
    assert found(tmp_path / "in") == ["a/1", "b/2", "broken", "self"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only Unicode names")
def test_a_name_that_is_not_utf8_can_be_written(tmp_path):
    make(tmp_path, os.fsdecode(b"caf\xe9"))
    assert [printable(name) for name in found(tmp_path)] == ["caf\\xe9"]


def test_an_id_survives_a_move_and_cannot_be_had_from_the_path_alone(tmp_path):
    def id_in(folder, content):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "IM1").write_bytes(content)
        (source,) = find_files([tmp_path / folder], tmp_path / folder, lambda folder: set())
        return stable_id(tmp_path / folder, source)

    assert id_in("here", b"one") == id_in("moved", b"one") != id_in("other", b"two")
