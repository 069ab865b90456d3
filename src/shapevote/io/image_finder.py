"""Matching landmark files, and the names in tables, to image files."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from shapevote.core.errors import ShapevoteError
from shapevote.io.image import IMAGE_SUFFIXES, image_format

LANDMARK_SUFFIXES = (".pts", ".mrk.json", ".csv", ".tsv", ".json")
SIDE_TAGS = {"left": "_L", "right": "_R"}

_FRAME = re.compile(r"(.+)#(\d{1,9})", re.DOTALL)
_OBJECT = re.compile(r"(.+)(?:(_[LR])|@([^@]+))", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class FoundImage:
    """An image file, with its name as a table would give it."""

    name: str
    path: Path
    frame: int | None = None


def without_suffix(name: str, suffixes: tuple[str, ...]) -> str:
    """Drop a known suffix only: the dots in a name such as 1.2.840.1 are no suffix."""
    return next((name[: -len(suffix)] for suffix in suffixes if name.lower().endswith(suffix)), name)


def split_object(stem: str) -> tuple[str, str]:
    """Part ``film_L`` or ``film@2`` into the image's name and the object's."""
    match = _OBJECT.fullmatch(stem)
    if not match:
        return stem, ""
    return match[1], match[3] or next(side for side, tag in SIDE_TAGS.items() if tag == match[2].upper())


def loosely(name: str) -> str:
    """A name without the differences that come from typing it again, or from another operating system."""
    return unicodedata.normalize("NFKC", name).casefold()


class ImageFinder:
    """Finds the images under one folder, listing each directory once."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def find(self, name: str) -> FoundImage | None:
        """Look up a relative or absolute name, which may lack its suffix, differ in case or end in #frame."""
        found = self._file(name)
        if found is None and (match := _FRAME.fullmatch(name)) and (file := self._file(match[1])):
            return FoundImage(f"{file.name}#{int(match[2])}", file.path, int(match[2]))
        return found

    def find_for(self, landmark_name: str) -> tuple[FoundImage | None, str]:
        """Give the image that a landmark file is named after, and the object that its name adds."""
        stem = without_suffix(landmark_name, LANDMARK_SUFFIXES)
        if found := self.find(stem):
            return found, ""
        stem, object_name = split_object(stem)
        return self.find(stem) if object_name else None, object_name

    def _file(self, name: str) -> FoundImage | None:
        for relative in dict.fromkeys(map(PurePosixPath, (name, name.replace("\\", "/")))):
            directory = self.folder / relative.parent
            names = self._listing(directory).get(loosely(relative.name), [])
            if relative.name in names:
                names = [relative.name]
            names = [
                each
                for each in names
                if each.lower().endswith(IMAGE_SUFFIXES) or image_format(directory / each)
            ]
            if len(names) > 1:
                raise ShapevoteError(f"{name!r} could mean {names[0]} or {names[1]}; add the image's suffix")
            if names:
                return FoundImage(str(relative.parent / names[0]), directory / names[0])
        return None

    def _listing(self, directory: Path) -> dict[str, list[str]]:
        if directory not in self._listings:
            listing = self._listings[directory] = defaultdict(list)
            try:
                paths = sorted(directory.iterdir())
            except (OSError, ValueError):
                paths = []
            for path in paths:
                if not path.name.lower().endswith(LANDMARK_SUFFIXES) and path.is_file():
                    stem = without_suffix(path.name, IMAGE_SUFFIXES)
                    if stem == path.name and path.suffix[1:].isalpha():
                        stem = path.stem
                    for key in {loosely(path.name), loosely(stem)}:
                        listing[key].append(path.name)
        return self._listings[directory]
