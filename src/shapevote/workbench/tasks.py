"""The long tasks that the workbench runs as jobs, and the loading of models."""

import threading
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from shapevote.core.dataset import Dataset
from shapevote.core.errors import ShapevoteError
from shapevote.core.progress import Progress, ignore_progress
from shapevote.core.recipe import Recipe
from shapevote.study.dataset import read_dataset, recipe_for
from shapevote.workbench.jobs import Job
from shapevote.workbench.project import Project

if TYPE_CHECKING:
    from shapevote.search.model import Model

_COMPILING = threading.Lock()


@dataclass(frozen=True)
class Training:
    """`recipe` is a name or a path, or empty for the folder's. Training chooses what is left out."""

    folder: Path
    recipe: str = ""
    group_size: int | None = None
    person: str = ""

    def inputs(self) -> tuple[Dataset, Recipe | None]:
        project = Project(self.folder)
        recipe, options = (
            recipe_for(project.folder, self.recipe),
            (project.spacing_mm, project.pts_convention),
        )
        return read_dataset(project.folder, *options, self.person or None, recipe=recipe), recipe


@dataclass(frozen=True)
class Trained:
    """`suspects` are (image, object, what looks wrong)."""

    example_count: int
    error: str
    recipe: Recipe
    suspects: list[tuple[str, str, str]]


def train_folder(training: Training, progress: Progress = ignore_progress) -> Trained:
    """Train on the points that people placed or accepted, and keep the model in the folder's store."""
    from shapevote.io.model_file import save_model
    from shapevote.report.model_text import advice, held_out_error
    from shapevote.training.train import run_training

    store = Project(training.folder).store
    if cause := store.why_read_only():
        raise ShapevoteError(cause)
    dataset, recipe = training.inputs()
    run = run_training(dataset, recipe, group_size=training.group_size, progress=progress)
    save_model(run.model, store.model_path)
    suspects = [(each.name, each.object, each.message) for each in run.suspects]
    suspects += [("", "", problem) for problem in dataset.problems]
    # Not the model's own recipe, whose search settings were chosen for this many examples.
    anatomy = {key: getattr(run.model.recipe, key) for key in ("points", "curves", "template")}
    asked_for = msgspec.structs.replace(recipe or Recipe(), **anatomy)
    error = ". ".join(filter(None, [held_out_error(run.model.summary), advice(run.model).rstrip(".")]))
    return Trained(len(dataset), error, asked_for, suspects)


def cross_validate_folder(
    training: Training, folds: int, progress: Progress = ignore_progress
) -> tuple[str, str]:
    """Give the result in one line, and in full."""
    from shapevote.analysis.cross_validation import cross_validate
    from shapevote.report.evaluation_text import describe, headline

    summary = cross_validate(
        *training.inputs(), folds, group_size=training.group_size, progress=progress
    ).summary()
    return headline(summary), describe(summary)


def annotate_folder(folder: Path, progress: Progress = ignore_progress) -> Path:
    """Run the folder's model over its images. Each model has its own results, which can be resumed."""
    from shapevote.batch.folder import digest
    from shapevote.batch.run import annotate
    from shapevote.io.model_file import read_model_bytes

    project = Project(folder)
    if not (source := project.model_source):
        raise ShapevoteError("there is no model yet: train one, or choose one under Define")
    settings = read_model_bytes(source) + repr(project.spacing_mm).encode()
    output = project.beside("results") / f"model-{digest(settings)[:8]}"
    annotate(project.folder, source, output, spacing_mm=project.spacing_mm, progress=progress)
    return output


def compile_kernels(progress: Progress = ignore_progress) -> None:
    from shapevote.search.warm_up import warm_up

    warm_up()


def compile_training(progress: Progress = ignore_progress) -> None:
    """Train on a few simulated films, which leaves the kernels compiled for the first real training."""
    from shapevote.simulate.films import simulated_dataset
    from shapevote.training.train import train

    train(simulated_dataset(8), threads=1, progress=progress)


def make_ready(model: "Model") -> "Model":
    """Have the search kernels loaded. numba holds the interpreter while it compiles, so a job does that."""
    from shapevote.search.warm_up import kernels_are_cached, warm_up

    with _COMPILING:
        if not kernels_are_cached():
            Job(compile_kernels).future.result()
        warm_up()
    return model


def load_ready(source: str) -> "Model":
    from shapevote.io.model_file import load_model

    return make_ready(load_model(source))
