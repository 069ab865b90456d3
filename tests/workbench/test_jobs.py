import pytest

from shapevote.core.errors import Cancelled, ShapevoteError
from shapevote.workbench.jobs import Job
from shapevote.workbench.survey import survey_folder


def test_a_job_gives_its_progress_and_result(project):
    job = Job(survey_folder, project.folder)
    assert len(job.future.result().images) == 4
    assert job.progress[2] == "Looking for images"


def test_a_job_gives_its_error_as_one_line(tmp_path):
    with pytest.raises(ShapevoteError, match=r"^\S+: holds no images$"):
        Job(survey_folder, tmp_path).future.result()


def test_an_unexpected_error_is_told_in_one_line():
    with pytest.raises(ShapevoteError, match=r"^a worker process failed: TypeError"):
        Job(len).future.result()


def test_a_job_can_be_cancelled_before_it_has_started(project):
    job = Job(survey_folder, project.folder)
    job.cancel()
    with pytest.raises(Cancelled):
        job.future.result()
