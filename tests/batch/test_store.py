"""Stopping a run in every way, and continuing it."""

import shutil
import subprocess
import sys
import textwrap

import pytest
from batch.archives import add_film, add_films, rows_of, tables_of

import shapevote
from shapevote.batch.results import read_results

KILLED_RUN = """
    import os, sys, shapevote
    from shapevote.batch import store
    store._COMMIT_EVERY_S = 0
    def progress(done, total, activity):
        if activity == sys.argv[4] and done >= int(sys.argv[5]):
            os._exit(9)
    shapevote.annotate(*sys.argv[1:4], threads=1, progress=progress)
"""


def test_a_run_that_is_cancelled_and_killed_ends_as_an_unbroken_one(
    tmp_path, films, knee_model_file, unbroken
):
    def cancel(done, total, activity):
        if activity == "Annotating" and done:
            raise shapevote.Cancelled

    with pytest.raises(shapevote.Cancelled):
        shapevote.annotate(films, knee_model_file, tmp_path, threads=1, progress=cancel)
    saved = [len(read_results(tmp_path).rows)]
    for moment in (("Annotating", "20"), ("Writing the tables", "0")):
        command = [sys.executable, "-c", textwrap.dedent(KILLED_RUN), films, knee_model_file, tmp_path]
        assert subprocess.run([*command, *moment], timeout=120).returncode == 9
        saved.append(len(read_results(tmp_path).rows))
    assert 0 < saved[0] <= saved[1] < saved[2] == 60

    assert shapevote.annotate(films, knee_model_file, tmp_path, threads=2).read_now == 0
    assert tables_of(tmp_path) == tables_of(unbroken)
    report = (tmp_path / "report.html").read_text().replace(tmp_path.name, unbroken.name)
    assert report == (unbroken / "report.html").read_text()
    assert {path.name for path in tmp_path.iterdir()} == {path.name for path in unbroken.iterdir()}


def test_only_new_and_changed_files_are_redone(tmp_path, knee_model_file):
    archive = add_films(tmp_path / "in", 4)
    original, changed, spoilt, kept = sorted(archive.rglob("*.dcm"))
    shutil.copy(original, archive / "z-copy.dcm")
    options = {"threads": 1, "overlays": True}
    shapevote.annotate(archive, knee_model_file, tmp_path / "out", **options)
    before = rows_of(tmp_path / "out" / "images.csv")

    original.unlink()
    spoilt.write_bytes(b"")
    add_film(changed, 77)
    add_film(archive / "new.dcm", 78)
    summary = shapevote.annotate(archive, knee_model_file, tmp_path / "out", **options)
    assert (summary.read_now, summary.left_out, summary.duplicates) == (3, 1, 0)
    after = rows_of(tmp_path / "out" / "images.csv")
    assert [row["image"] for row in after] == ["new.dcm", *(row["image"] for row in before[1:])]
    assert after[1] != before[1] and after[2]["status"] == "error" and after[3] == before[3]
    drawn = {path.stem for path in (tmp_path / "out" / "overlays").rglob("*.jpg")}
    assert kept.name in drawn and spoilt.name not in drawn


@pytest.mark.skipif(sys.platform == "win32", reason="a limit on file size stands in for a full disk")
def test_a_full_disk_stops_the_run_cleanly_and_it_resumes(tmp_path, films, knee_model_file, unbroken):
    limit = (unbroken / "progress.sqlite").stat().st_size - 10_000
    limited = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))"
    command = [sys.executable, "-c", f"{limited}; from shapevote.cli import main; main()", "annotate", films]
    command += ["--model", knee_model_file, "-o", tmp_path, "--threads", "1"]
    stopped = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert stopped.returncode == 1
    assert stopped.stderr.count("\n") == 1 and "free space" in stopped.stderr
    shapevote.annotate(films, knee_model_file, tmp_path, threads=1)
    assert tables_of(tmp_path) == tables_of(unbroken)
