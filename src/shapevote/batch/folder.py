"""The output folder: one run at a time, one set of settings, and no file overwritten that is not ours."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from shapevote.batch.store import Store, open_store
from shapevote.core.errors import ShapevoteError
from shapevote.io.atomic import atomic_path, check_replaceable, is_partial, write_file
from shapevote.study.folders import (
    DATABASE,
    IMAGE_FOLDER,
    IMAGES,
    LANDMARKS,
    MEASUREMENTS,
    is_batch_folder,
    remember_image_folder,
)

SKIPPED = "skipped.csv"
REPORT = "report.html"
RECORD = "run.json"
OVERLAYS, MASKS, LABELME = "overlays", "masks", "labelme"
_PUBLISHED = (LANDMARKS, IMAGES, MEASUREMENTS, SKIPPED, REPORT, RECORD)
_LOCK = "progress.lock"
_OWN_NAMES = {DATABASE, f"{DATABASE}-journal", _LOCK, OVERLAYS, MASKS, LABELME, IMAGE_FOLDER, *_PUBLISHED}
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
        if changed := [name for name in digests | before if before.get(name) != digests.get(name)]:
            if self.store.has_results():
                raise ShapevoteError(
                    f"{self.path}: holds results made with a different {' and '.join(changed)}; "
                    "use the same as before, or another output folder"
                )
            self.store.forget_files()
            self.store.set_fact("settings", json.dumps(digests))
            self.store.set_fact("model", None)
            self.store.set_fact("model name", None)

    def check_unedited(self, path: Path) -> None:
        """Refuse a file unless it is, byte for byte, one that this folder's runs wrote."""
        check_replaceable(
            path, "result of this folder's runs", lambda old: self.store.fact(written_fact(old))
        )

    @contextmanager
    def publish(self, path: Path) -> Iterator[Path]:
        """Yield a path to write, which then replaces `path` unless somebody has edited that."""
        with atomic_path(path) as temporary:
            yield temporary
            # Recorded first: after a kill, the old file and the new are both known as ours.
            self.store.set_fact(written_fact(temporary), True)
            self.store.commit()
            self.check_unedited(path)

    def write_unless_edited(self, path: Path, data: bytes) -> bool:
        """Write one of many small results, or give False if the file there is somebody's own."""
        if not (path.is_file() and path.read_bytes() == data):
            if path.is_file() and not self.store.fact(written_fact(path)):
                return False
            write_file(path, data)
        self.store.set_fact(written_fact(path), True)
        return True

    def remember_root(self, root: Path | None) -> None:
        """Let `measure` and the viewer find the images. None leaves no path in the folder."""
        if root:
            remember_image_folder(self.path, root)
        else:
            (self.path / IMAGE_FOLDER).unlink(missing_ok=True)

    def remove_tables(self) -> None:
        for name in (LANDMARKS, IMAGES, MEASUREMENTS):
            self.check_unedited(self.path / name)
            (self.path / name).unlink(missing_ok=True)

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
        folder = OutputFolder(path, stack.enter_context(open_store(path, create=True)))
        clear_partial_files(path, ".*")
        for name in _PUBLISHED:
            folder.check_unedited(path / name)
        yield folder


def own_names(folder: str) -> set[str]:
    """What a run has put in `folder`, so that no later one takes its overlays for films."""
    return _OWN_NAMES if is_batch_folder(folder) else set()


def overlay_path(overlays: Path, image: str) -> Path:
    return path_for(overlays, image, ".jpg")


def path_for(folder: Path, image: str, suffix: str) -> Path:
    """Where a file made from `image` goes. A name that would grow too long is cut, and kept unique."""
    parts = [
        part if len(part.encode()) <= _LONGEST_NAME_BYTES else f"{part[:40]}-{digest(part.encode())[:12]}"
        for part in image.replace("\\", "%5C").split("/")
    ]
    return folder.joinpath(*parts[:-1], parts[-1] + suffix)


def move(old: Path, new: Path) -> None:
    """Move a file that was made from an image, if there is one, and remove any folder left empty."""
    with suppress(OSError):
        if old.is_file() and not new.exists():
            new.parent.mkdir(parents=True, exist_ok=True)
            old.rename(new)
            os.removedirs(old.parent)


def clear_partial_files(folder: Path, pattern: str = "**/.*") -> None:
    """Delete what `atomic_path` leaves behind when its process is killed."""
    for path in folder.glob(pattern):
        if is_partial(path.name):
            path.unlink(missing_ok=True)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def written_fact(path: Path) -> str:
    """The name under which a store notes that its runs wrote a file with these bytes."""
    with path.open("rb") as file:
        return f"wrote {hashlib.file_digest(file, 'sha256').hexdigest()}"
