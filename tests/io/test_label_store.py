import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shapevote.core.errors import ShapevoteError
from shapevote.core.image import Image
from shapevote.io.label_store import Labels, LabelStore, Mark, ObjectLabel, pixel_key


def place(store, reader, point, xy=(1.0, 2.0)):
    with store.edit("key", reader, ("a", "b")) as labels:
        labels.objects.setdefault("", ObjectLabel()).marks[point] = Mark("placed", xy)


def test_the_key_follows_the_pixels_and_their_shape():
    pixels = np.arange(24, dtype=np.uint8).reshape(4, 6)
    versions = pixels, np.asfortranarray(pixels), pixels.reshape(6, 4), pixels + 1
    first, same, *others = (pixel_key(Image(each)) for each in versions)
    assert first == same and len({first, *others}) == 3


@given(st.text(min_size=1, max_size=12).filter(str.strip))
def test_any_name_of_a_reader_stays_inside_the_store(tmp_path_factory, reader):
    store = LabelStore(tmp_path_factory.mktemp("store"))
    place(store, reader, "a")
    assert [labels.reader for labels in store.read("key")] == [reader.strip()]


def test_a_reader_is_the_same_in_any_letter_case(tmp_path):
    store = LabelStore(tmp_path)
    place(store, "Reader A", "a")
    place(store, " reader a", "b")
    (labels,) = store.read("key")
    assert set(labels.objects[""].marks) == {"a", "b"}


def test_edits_at_the_same_moment_are_all_kept(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: place(LabelStore(tmp_path), "one", str(n)), range(12)))
    assert len(LabelStore(tmp_path).read("key")[0].objects[""].marks) == 12


def test_an_edit_that_fails_changes_nothing(tmp_path):
    store = LabelStore(tmp_path)
    place(store, "one", "a")
    with pytest.raises(KeyboardInterrupt), store.edit("key", "one", ("a", "b")) as labels:
        labels.objects.clear()
        raise KeyboardInterrupt
    assert store.read("key")[0].objects[""].marks["a"].xy == (1, 2)


@pytest.mark.parametrize(
    ("text", "cause"), [("{", "cannot be read"), (json.dumps({"version": 2}), "format 2")]
)
def test_labels_that_cannot_be_read_are_never_written_over(tmp_path, text, cause):
    store = LabelStore(tmp_path)
    place(store, "one", "a")
    path = store.path / "key" / "by-one.json"
    path.write_text(text)
    with pytest.raises(ShapevoteError, match=f"by-one.json: .*{cause}"):
        place(store, "one", "b")
    assert path.read_text() == text


def test_points_match_by_name_or_where_there_are_none_by_order():
    named, numbered = Labels(1, "one", ("a", "b")), Labels(1, "one", ("0/2", "1/2"))
    assert named.keys_for(("b", "c", "a")) == ("b", "c", "a")
    assert named.keys_for(("0", "1")) == ("a", "b")
    assert numbered.keys_for(("a", "b")) == ("0/2", "1/2")
    assert not set(numbered.keys_for(("0", "1", "2"))) & set(numbered.point_keys)
