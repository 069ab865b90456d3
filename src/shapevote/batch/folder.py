"""The output folder: one run at a time, one set of settings, and no file overwritten that is not ours."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from shapevote.batch.store import Store, connect
from shapevote.core.errors import ShapevoteError
from shapevote.io.own_labels import DATABASE, remember_image_folder

LANDMARKS = "landmarks.csv"
IMAGES = "images.csv"
MEASUREMENTS = "measurements.csv"
SKIPPED = "skipped.csv"
REPORT = "report.html"
OVERLAYS = "overlays"
_PUBLISHED = (LANDMARKS, IMAGES, MEASUREMENTS, SKIPPED, REPORT)
_LOCK = "progress.lock"
_ROOT_FILE = "image-folder.json"
_STAGE = ".{}.writing"
_OWN_NAMES = {
    *(DATABASE, f"{DATABASE}-journal", _LOCK, OVERLAYS, _ROOT_FILE),
    *_PUBLISHED,
    *map(_STAGE.format, _PUBLISHED),
}
_LONGEST_NAME_BYTES = 240


class OutputFolder:
    def __init__(self, path: Path, store: Store) -> None:
        self.path, self.store = path, store

    def bind(self, settings: Mapping[str, Any]) -> None:
        """Refuse settings other than those that the folder's results were made with.

        Only digests are kept, as a filter may name a patient.
        """
        digests = {name: digest(repr(value).encode()) for name, value in settings.items()}
        before = json.loads(self.store.fact("settings") or "{}")
        if changed := [name for name in digests if before.get(name) != digests[name]]:
            if self.store.has_results():
                raise ShapevoteError(
                    f"{self.path}: holds results made with a different {' and '.join(changed)}; "
                    "use the same as before, or another output folder"
                )
            self.store.forget_files()
            self.store.set_fact("settings", json.dumps(digests))
            self.store.set_fact("model", None)

    def check_unedited(self, path: Path) -> None:
        """Refuse a file unless it is, byte for byte, one that this folder's runs wrote."""
        if os.path.lexists(path) and not (path.is_file() and self.store.fact(f"wrote {_file_digest(path)}")):
            raise ShapevoteError(
                f"{path}: has been edited, or comes from elsewhere, so it is not overwritten; "
                "rename it or choose another place for the output"
            )

    def check_writable(self, path: Path) -> None:
        """Find out now, and not after hours of work."""
        stage = path.with_name(_STAGE.format(path.name))
        try:
            stage.mkdir(parents=True, exist_ok=True)
            shutil.rmtree(stage)
        except OSError as error:
            raise ShapevoteError(f"{path}: cannot be written: {error.strerror}") from error

    @contextmanager
    def publish(self, path: Path) -> Iterator[Path]:
        """Yield a path to write, which then replaces `path` unless somebody has edited that."""
        stage = path.with_name(_STAGE.format(path.name))  # a fixed name, so that a kill's litter is cleared
        try:
            yield stage / path.name
            # Recorded first: after a kill, the old file and the new are both known as ours.
            self.store.set_fact(f"wrote {_file_digest(stage / path.name)}", True)
            self.store.commit()
            self.check_unedited(path)
            (stage / path.name).replace(path)
        except OSError as error:
            raise ShapevoteError(f"{path}: cannot be written: {error.strerror}") from error
        except ShapevoteError as error:
            raise ShapevoteError(str(error).replace(str(stage), str(path.parent))) from error
        finally:
            shutil.rmtree(stage, ignore_errors=True)

    def remember_root(self, root: Path | None) -> None:
        """Let `measure` and the viewer find the images. None leaves no path in the folder."""
        if root:
            remember_image_folder(self.path, root)
        else:
            (self.path / _ROOT_FILE).unlink(missing_ok=True)

    def remove_overlay(self, image: str) -> None:
        with suppress(OSError):
            overlay_path(self.path / OVERLAYS, image).unlink()


@contextmanager
def open_output(path: Path) -> Iterator[OutputFolder]:
    """Lock a new or earlier output folder. One that is refused is left as it was."""
    with ExitStack() as stack:
        try:
            if not (path / DATABASE).exists():
                for name in (*_PUBLISHED, OVERLAYS):
                    if os.path.lexists(path / name):
                        raise ShapevoteError(
                            f"{path / name}: does not come from a run in this folder, so it is not "
                            "overwritten; choose another output folder"
                        )
            path.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(path / _LOCK, blocking=False))
        except Timeout:
            raise ShapevoteError(f"{path}: another run is writing to this folder") from None
        except OSError as error:
            raise ShapevoteError(f"{path}: cannot be used as the output folder: {error.strerror}") from error
        folder = OutputFolder(path, Store(stack.enter_context(connect(path, create=True))))
        for name in _PUBLISHED:
            folder.check_unedited(path / name)
        yield folder


def own_names(folder: str) -> set[str]:
    """What a run has put in `folder`, so that no later one takes its overlays for films."""
    return _OWN_NAMES if is_batch_folder(folder) else set()


def is_batch_folder(folder: str | Path) -> bool:
    return os.path.lexists(Path(folder, DATABASE))


def overlay_path(overlays: Path, image: str) -> Path:
    return path_for(overlays, image, ".jpg")


def path_for(folder: Path, image: str, suffix: str) -> Path:
    """Where a file made from `image` goes. A name that would grow too long is cut, and kept unique."""
    parts = [
        part if len(part.encode()) <= _LONGEST_NAME_BYTES else f"{part[:40]}-{digest(part.encode())[:12]}"
        for part in image.replace("\\", "%5C").split("/")
    ]
    return folder.joinpath(*parts[:-1], parts[-1] + suffix)


def clear_partial_files(folder: Path) -> None:
    """Delete what `atomic_path` leaves behind when its process is killed."""
    for directory, _, names in os.walk(folder):
        for name in names:
            if name.startswith(".") and name[13:].startswith(".partial."):
                Path(directory, name).unlink(missing_ok=True)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise ShapevoteError(f"{path}: cannot be read: {error.strerror}") from error
