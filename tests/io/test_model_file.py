import io
import json
import os
import zipfile

import numpy as np
import pytest
from engine_samples import small_model, spine_films, spine_model, unseen_knee

from shapevote import ShapevoteError, load_model, save_model
from shapevote.io import model_file
from shapevote.io.model_file import describe_model, model_from_bytes, model_to_bytes
from shapevote.report.model_text import held_out_error

# Raise it, with NUMBA_BOUNDSCHECK=1 and an empty NUMBA_CACHE_DIR, after changing what a model holds.
FUZZ_ROUNDS = int(os.environ.get("SHAPEVOTE_FUZZ_ROUNDS", "150"))
ODD_VALUES = (
    None,
    True,
    -1,
    0,
    1,
    2,
    7,
    60,
    127,
    2**70,
    0.0,
    -0.5,
    1e-300,
    1e300,
    "",
    "x\ny",
    [],
    {},
    [0, 0],
)


@pytest.fixture(params=["chain", "sequence"])
def case(request):
    """A model and an image that it fits."""
    if request.param == "chain":
        return small_model(), unseen_knee()[0]
    return spine_model(), spine_films(3, seed=1)[0][0]


def unpacked(model):
    with zipfile.ZipFile(io.BytesIO(model_to_bytes(model))) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    return entries.pop("model.json"), entries


def packed(header, entries):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in {"model.json": json.dumps(header), **entries}.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def places(value):
    """Every (container, key) in some JSON."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def opens_and_runs(data, image):
    """Whether damaged bytes are still a model. If they are it must run, and otherwise get one line."""
    try:
        model = model_from_bytes(data, "odd.shapevote")
    except ShapevoteError as error:
        assert str(error).startswith("odd.shapevote: ") and "\n" not in str(error)
        return False
    with np.errstate(all="ignore"):
        fit = model.locate(image)
        assert fit.refit({0: (5, 5)}).points.shape == (len(model.point_names), 2)
    assert fit.status != "ok" or np.isfinite(fit.points).any()
    assert held_out_error(model.summary)
    return True


def test_a_saved_model_is_the_same_model(case, tmp_path):
    model, image = case
    save_model(model, tmp_path / "new folder" / "m.shapevote")
    loaded = load_model(tmp_path / "new folder" / "m.shapevote")
    assert model_to_bytes(loaded) == model_to_bytes(model)
    assert describe_model(model_to_bytes(model))[0] == loaded.recipe == model.recipe
    before, after = model.locate(image), loaded.locate(image)
    assert np.array_equal(before.points, after.points) and before.score == after.score


def test_a_model_names_no_training_file():
    header, entries = unpacked(small_model())
    assert b"film-" not in header and all(name.startswith("arrays/") for name in entries)


def test_only_a_model_is_ever_overwritten(tmp_path):
    for _ in range(2):
        save_model(small_model(), tmp_path / "model.bin")
    (tmp_path / "labels.pts").write_text("mine")
    for path in (tmp_path / "labels.pts", tmp_path):
        with pytest.raises(ShapevoteError, match="not overwritten"):
            save_model(small_model(), path)
    assert (tmp_path / "labels.pts").read_text() == "mine" and len(list(tmp_path.iterdir())) == 2


def test_a_users_own_model_comes_before_a_bundled_one_of_that_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_model(small_model(), "hand")
    (tmp_path / "ceph").mkdir()
    assert [len(load_model(name).point_names) for name in ("hand", "ceph")] == [12, 19]


def test_a_newer_format_asks_for_an_upgrade():
    with pytest.raises(ShapevoteError, match=r"m: made by a newer shapevote.*upgrade"):
        model_from_bytes(packed({"format": model_file.FORMAT_VERSION + 1, "model": {"new": 1}}, {}), "m")


def test_the_size_limit_holds_before_anything_is_unpacked(monkeypatch):
    monkeypatch.setattr(model_file, "MAX_BYTES", 1000)
    with pytest.raises(ShapevoteError, match="unpacks to over"):
        model_from_bytes(model_to_bytes(small_model()))


def test_fuzz_of_the_archive():
    data, rng, opened = model_to_bytes(small_model()), np.random.default_rng(0), []
    for turn in range(FUZZ_ROUNDS):
        damaged = bytearray(data[: rng.integers(len(data))] if turn % 10 == 0 else data)
        # The directory at the end is where damage gets past the checksums.
        for place in rng.integers(-min(len(damaged), (3000, len(data))[turn % 2]), 0, 3):
            damaged[place] = rng.integers(256)
        opened.append(opens_and_runs(bytes(damaged), unseen_knee()[0]))
    assert np.mean(opened) < 0.5


def test_fuzz_of_the_description(case):
    (text, entries), rng, opened = unpacked(case[0]), np.random.default_rng(0), set()
    for _ in range(FUZZ_ROUNDS):
        header = json.loads(text)
        everywhere = list(places(header))
        (container, key), (other, other_key) = (everywhere[n] for n in rng.integers(len(everywhere), size=2))
        copied = json.loads(json.dumps(other[other_key]))
        container[key] = copied if rng.random() < 0.2 else ODD_VALUES[rng.integers(len(ODD_VALUES))]
        if rng.random() < 0.1:
            del container[key]
        opened.add(opens_and_runs(packed(header, entries), case[1]))
    assert opened == {True, False}


def test_fuzz_of_the_arrays(case):
    (text, entries), rng, opened = unpacked(case[0]), np.random.default_rng(0), set()
    for turn in range(FUZZ_ROUNDS):
        header = json.loads(text)
        described = rng.choice([container for container, key in places(header) if key == "dtype"])
        dtype, planes = np.dtype(described["dtype"]), np.frombuffer(entries[described["entry"]], np.uint8)
        array = planes.reshape(dtype.itemsize, -1).T.copy().view(dtype).reshape(described["shape"])
        axis = rng.integers(array.ndim)
        if turn % 4 == 0:
            array = array.take(np.arange(rng.integers(2 * array.shape[axis])), axis, mode="wrap")
        elif turn % 4 == 1:
            array = rng.permutation(array, axis)
        else:
            odd = np.array(rng.choice([-128, -2, -1, 0, 1, 7, 63, 127, 65_535, 900_000])).astype(dtype)
            array.flat[rng.integers(array.size) if turn % 4 == 2 else slice(None)] = odd
        described["shape"] = array.shape
        changed = {described["entry"]: array.ravel()[:, None].view(np.uint8).T.tobytes()}
        opened.add(opens_and_runs(packed(header, entries | changed), case[1]))
    assert opened == {True, False}
