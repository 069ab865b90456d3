import json
import os
import subprocess
import sys
import zipfile

import pytest
from click.testing import CliRunner
from engine_samples import small_model

from shapevote import save_model
from shapevote.cli import main
from shapevote.io.model_file import model_to_bytes


def info(*arguments):
    return CliRunner().invoke(main, ["info", *map(str, arguments)], catch_exceptions=False)


def test_a_bundled_model_gives_its_terms_and_credit():
    text = info("hand").stdout
    assert all(
        words in text for words in ("research only", "Digital Hand Atlas", "37: ulna_outer", "held-out")
    )


@pytest.mark.parametrize("name", ["knee.shapevote", "knee.zip"])
def test_a_model_file_is_known_by_its_content(tmp_path, name):
    model = small_model()
    save_model(model, tmp_path / name)
    facts = json.loads(info(tmp_path / name, "--json").stdout)
    assert facts["training"] == model.summary and tuple(facts["point_names"]) == model.point_names
    assert len(facts["recipe"]["stages"]) == 2
    text = info(tmp_path / name).stdout
    assert f"{model.summary['held_out_error_mm']:.2f} mm" in text and "16 examples of 16 people" in text


def test_an_image(sample_data):
    path = sample_data / "films" / "labelled" / "knee-000.png"
    facts = json.loads(info(path, "--json").stdout)
    assert (facts["rows"], facts["columns"]) == (320, 256) and "unknown" in info(path).stdout


def write_newer(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", '{"format": 99, "model": {}}')


def write_with_broken_directory(path):
    path.write_bytes(model_to_bytes(small_model()).replace(b"PK\x01\x02", b"junk"))


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("hnad", lambda path: None, "the bundled models are"),
        ("m.shapevote", lambda path: path.touch(), "damaged"),
        ("m.shapevote", lambda path: path.write_bytes(model_to_bytes(small_model())[:9000]), "damaged"),
        ("m.shapevote", write_newer, "newer"),
        ("m.zip", write_with_broken_directory, "image"),
        ("notes.txt", lambda path: path.write_text("words"), "image"),
        ("folder", lambda path: path.mkdir(), ""),
    ],
)
def test_a_bad_file_gets_one_line_that_names_it(tmp_path, name, write, cause):
    write(tmp_path / name)
    result = info(tmp_path / name)
    (line,) = result.output.splitlines()
    assert result.exit_code == 1 and name in line and cause in line


def test_a_console_that_is_not_utf_8():
    program = (
        "import shapevote.cli, shapevote.report.model_text as text;"
        "text.as_text = lambda facts: '\\u0160tern'; shapevote.cli.main(['info', 'face'])"
    )
    environment = os.environ | {"PYTHONIOENCODING": "cp437"}
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, env=environment)
    assert (run.returncode, run.stdout.strip()) == (0, rb"\u0160tern")
