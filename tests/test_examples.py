"""The examples in docs/api.md and in docstrings, run as a reader would run them in a checkout."""

import doctest
import shutil
from importlib import import_module

import pytest


def test_the_api_pages_examples_run(sample_data, tmp_path, monkeypatch):
    shutil.copytree(sample_data, tmp_path / "sample_data")
    monkeypatch.chdir(tmp_path)
    outcome = doctest.testfile(
        str(sample_data.parent / "docs" / "api.md"), module_relative=False, encoding="utf-8"
    )
    assert outcome.attempted and not outcome.failed


@pytest.mark.parametrize(
    "module", ["analysis.measurement", "outlines.masks", "search.model", "tracking.tracker"]
)
def test_a_docstrings_example_runs(sample_data, monkeypatch, module):
    monkeypatch.chdir(sample_data.parent)
    outcome = doctest.testmod(import_module(f"shapevote.{module}"))
    assert outcome.attempted and not outcome.failed
