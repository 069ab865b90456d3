"""Keep what this version writes in tests/releases/VERSION, for every later version to open.

    python scripts/store_release.py

Run it once for a release that changes a stored format. Never make an earlier release's folder again.
"""

import os
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import cv2
from msgspec.structs import replace

import shapevote
from shapevote.core.settings import Augmentation, DetectorSettings, StageSettings
from shapevote.io.landmarks import Landmarks, write_landmarks
from shapevote.simulate.dicom_file import write_dicom
from shapevote.simulate.films import simulate_film, simulated_dataset
from shapevote.workbench.editor import Editor
from shapevote.workbench.project import Project
from shapevote.workbench.proposal import Proposal

ROOT = Path(__file__).parent.parent
COARSE = StageSettings(
    frame_size=32, patch=23, search=6, scale=0.18, angle=16, trees=3, depth=6, samples=1200, frames=40
)
FINE = StageSettings(frame_size=90, patch=29, search=6, trees=4, depth=6, samples=1200, frames=24)


def small_model():
    recipe = replace(
        shapevote.load_recipe(ROOT / "sample_data" / "films" / "recipe.toml"),
        augmentation=Augmentation(),
        detector=DetectorSettings(frame_size=16, trees=4, depth=8, samples=6000, frames=200),
        stages=(COARSE, FINE),
    )
    return shapevote.train(simulated_dataset(24), recipe)


def label(folder, model):
    """One film has a landmark file, one has labels in the store, and one is rejected."""
    (filed, points), (placed, truth), (rejected, _) = (simulate_film((1, number)) for number in range(3))
    folder.mkdir(parents=True)
    cv2.imwrite(str(folder / "filed.png"), filed.pixels)
    write_landmarks(folder / "filed.pts", [Landmarks("filed.png", points)])
    write_dicom(placed, folder / "placed.dcm", "Simulated knee")
    cv2.imwrite(str(folder / "rejected.png"), rejected.pixels)

    os.environ["LOGNAME"] = "login"  # the store remembers it
    project = Project(folder)
    project.set_reader("simulated", blind=False)
    project.set_recipe(model.recipe)
    shapevote.save_model(model, project.store.model_path)

    def editor(name):
        return Editor(
            project.page(name), model.recipe, project.reader, Proposal(Landmarks.blank(name, len(truth)))
        )

    placing = editor("placed.dcm")
    for point in truth:
        placing.click(point)
    placing.delete([len(truth) - 1])
    editor("rejected.png").reject("poor image")
    return project


def hide_place(folder):
    """A batch notes where its images were, which is nobody else's business."""
    here, elsewhere = folder.resolve().as_posix(), "/elsewhere"
    note = folder / "batch" / "image-folder.json"
    note.write_text(note.read_text("utf-8").replace(here, elsewhere), "utf-8")
    (folder / "batch" / "run.json").unlink()  # The next run writes it again.
    with closing(sqlite3.connect(folder / "batch" / "progress.sqlite", isolation_level=None)) as store:
        change = "UPDATE facts SET value = CAST(replace(value, ?, ?) AS BLOB) WHERE name = 'options'"
        store.execute(change, (here, elsewhere))
        store.execute("VACUUM")


def main():
    folder = ROOT / "tests" / "releases" / shapevote.__version__
    if folder.exists():
        sys.exit(f"{folder} exists already")
    project = label(folder / "films", small_model())
    shapevote.annotate(project.folder, project.store.model_path, folder / "batch")
    project.set_results(folder / "batch")
    for lock in list(folder.rglob("*.lock")):
        lock.unlink()
    hide_place(folder)
    print(f"Wrote {folder}")


if __name__ == "__main__":
    main()
