"""The examples in docs/api.md, run as a reader would run them in a checkout."""

import doctest
import shutil


def test_the_api_pages_examples_run(sample_data, tmp_path, monkeypatch):
    shutil.copytree(sample_data, tmp_path / "sample_data")
    monkeypatch.chdir(tmp_path)
    outcome = doctest.testfile(
        str(sample_data.parent / "docs" / "api.md"), module_relative=False, encoding="utf-8"
    )
    assert outcome.attempted and not outcome.failed
