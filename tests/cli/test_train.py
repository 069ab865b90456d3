import shutil
import struct
import zlib

import pytest
from click.testing import CliRunner
from engine_samples import small_recipe

import shapevote
from shapevote.cli import main
from shapevote.io.label_store import LabelStore
from shapevote.io.landmarks import Landmarks, read_landmarks, write_landmarks


@pytest.fixture
def films(tmp_path, sample_data, monkeypatch):
    """Twelve labelled films in `films`, and `small.toml`, in the current folder."""
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "films"
    folder.mkdir()
    for path in sorted((sample_data / "films" / "labelled").iterdir())[:24]:
        shutil.copy(path, folder)
    shapevote.save_recipe(small_recipe(), "small.toml")
    return folder


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def train_small(*arguments, output="m.shapevote"):
    return run("train", "films", "-o", output, "--recipe", "small.toml", *arguments)


def relabel(path, change):
    (labels,) = read_landmarks(path)
    write_landmarks(path, [Landmarks("", change(labels.points))], overwrite=True)


def assert_refused(result, *words):
    (line,) = (line for line in result.output.splitlines() if not line.startswith("Compiling"))
    assert result.exit_code == 1 and all(word in line for word in words), line


def test_with_no_recipe_the_choices_are_written_out_and_wrong_labels_listed(films):
    relabel(films / "knee-003.pts", lambda points: points[[4, 1, 2, 3, 0, *range(5, 12)]])
    before = {path: path.read_bytes() for path in films.iterdir()}
    result = run("train", "films", "-o", "out/knee.shapevote", "--spacing", "0.6")
    assert result.exit_code == 0 and "from 11 examples" in result.stdout and " mm, " in result.stdout
    assert "knee-003.png: these points seem swapped" in result.stdout
    assert shapevote.load_recipe("out/knee.recipe.toml") == shapevote.load_model("out/knee.shapevote").recipe
    assert before == {path: path.read_bytes() for path in films.iterdir()}


def test_options_reach_the_model(films):
    result = train_small("--group-size", "3", "--seed", "7", "--threads", "1", "--person", r"knee-0(\d)")
    model = shapevote.load_model("m.shapevote")
    assert result.exit_code == 0 and not list(films.parent.glob("*.recipe.toml"))
    assert (model.summary["seed"], model.summary["people"], model.recipe.stages[0].group_size) == (7, 2, 3)


def test_the_recipe_saved_by_the_workbench_is_the_default(films):
    shapevote.save_recipe(small_recipe(name="mine"), LabelStore(films).recipe_path)
    run("train", "films", "-o", "m.shapevote")
    assert shapevote.load_model("m.shapevote").recipe.name == "mine"


@pytest.mark.parametrize("parent", [False, True], ids=["the folder", "its parent"])
def test_predictions_saved_among_the_images_are_not_taken_for_labels(films, parent):
    train_small()
    (films / "knee-000.pts").unlink()
    labels = [each.points.tolist() for each in shapevote.read_dataset(films)]
    assert run("annotate", "films", "--model", "m.shapevote", "-o", "films", "--threads", "1").exit_code == 0
    assert [
        each.points.tolist() for each in shapevote.read_dataset(films.parent if parent else films)
    ] == labels
    assert len(shapevote.read_dataset(films / "landmarks.csv")) == 12
    for path in films.glob("*.pts"):
        path.unlink()
    assert_refused(train_small(), "films", "holds no labels")


def make_huge(path):
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", 30_000, 30_000) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("knee-003.png", lambda path: path.write_bytes(path.read_bytes()[:900]), "damaged"),
        ("knee-003.png", lambda path: path.write_text("no image"), "image"),
        ("knee-003.png", make_huge, "over the limit"),
        ("knee-003.png", lambda path: path.unlink(), "image"),
        ("knee-003.pts", lambda path: relabel(path, lambda points: points[:11]), "has 11 points"),
        ("knee-003.pts", lambda path: relabel(path, lambda points: points * 10), "far outside"),
    ],
    ids=["cut short", "not an image", "too large", "no image", "wrong count", "far outside"],
)
def test_a_bad_file_gets_one_line_that_names_it(films, capfd, name, spoil, cause):
    spoil(films / name)
    assert_refused(train_small(), "knee-003", cause)
    assert not (films.parent / "m.shapevote").exists() and capfd.readouterr().err == ""


def test_fewer_than_five_examples(films):
    for path in sorted(films.glob("*.pts"))[4:]:
        path.unlink()
    assert_refused(train_small(), "films", "there are 4")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nowhere"], ["nowhere", "no such"]),
        (["films", "--recipe", "hnad"], ["hnad", "bundled recipes"]),
        (["films", "--recipe", "films/knee-000.png"], ["knee-000.png"]),
        (["films", "--recipe", "hand"], ["films", "has 12 points", "37"]),
        (["films", "--group-size", "13"], ["group size", "1 to 12"]),
        (["films", "--spacing", "-1"], ["spacing"]),
        (["films", "--person", "("], ["regular expression"]),
    ],
)
def test_bad_arguments(films, arguments, words):
    assert_refused(run("train", *arguments, "-o", "m.shapevote"), *words)


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("films/knee-000.pts", "not overwritten"),
        ("films", "not overwritten"),
        ("small.toml/m.shapevote", "cannot be written"),
        ("m" * 300, "cannot be written"),
    ],
    ids=["labels", "a folder", "under a file", "too long"],
)
def test_a_bad_output_is_noticed_before_training(films, monkeypatch, output, cause):
    monkeypatch.setattr("shapevote.training.train.run_training", lambda *_, **__: pytest.fail("it trained"))
    assert_refused(train_small(output=output), cause)
