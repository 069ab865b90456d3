"""Matching landmark files, and the names in tables, to image files."""

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path, PurePosixPath, PureWindowsPath

from shapevote.core.errors import ShapevoteError
from shapevote.io.archive import is_file, is_member
from shapevote.io.image import IMAGE_SUFFIXES, image_format, is_video

LANDMARK_SUFFIXES = (".pts", ".mrk.json", ".csv", ".tsv", ".json", ".fcsv", ".tps", ".txt", ".xml")
SIDE_TAGS = {"left": "_L", "right": "_R"}

_FRAME = re.compile(r"(.+)#(\d{1,9})", re.DOTALL)
_LABEL_FOLDERS = ("labels", "annotations")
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


def exported_images(source: Path) -> Path | None:
    """The images' folder of labels that an export keeps apart, in annotations/ or labels/train/."""
    folder = source.absolute() if source.is_dir() else source.absolute().parent
    home = next((each for each in (folder, folder.parent) if each.name.lower() in _LABEL_FOLDERS), None)
    if home is None or source.suffix.lower() in (".csv", ".tsv") or ImageFinder(folder).holds_images():
        return None
    # COCO's person_keypoints_train.json goes with images/train or train.
    subset = folder.name if folder != home else "" if source.is_dir() else source.stem.rpartition("_")[2]
    places = [home.parent / "images" / subset, *[home.parent / subset] * bool(subset), home.parent / "images"]
    return next((each for each in places if each.is_dir() and each != folder), None)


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
        # YOLO's labels/train/a.txt goes with images/train/a.jpg.
        for place in dict.fromkeys([stem, re.sub(r"(^|.*/)labels/", r"\1images/", stem)]):
            if found := self.find(place):
                return found, ""
        stem, object_name = split_object(stem)
        return self.find(stem) if object_name else None, object_name

    def search(self, name: str, beside: str) -> FoundImage | None:
        """Find an image by the name that another tool knew it by, in a label file at the path `beside`.

        That may be a path on another computer, or a bare name for an image in a subfolder.
        """
        foreign = PureWindowsPath(name)
        here = posixpath.dirname(beside)
        for place in (posixpath.normpath(posixpath.join(here, foreign.as_posix())), name):
            if found := self.find(place):
                return found
        wanted = [loosely(part) for part in foreign.parts]
        from_elsewhere = (
            bool(foreign.anchor) or ".." in wanted or wanted[0].endswith(":") if wanted else False
        )
        ranked: dict[tuple[int, int], list[str]] = defaultdict(list)
        for relative in self._by_name.get(loosely(foreign.name), []):
            parts = loosely(relative).split("/")
            shared = sum(takewhile(bool, map(str.__eq__, parts[::-1], wanted[::-1])))
            if from_elsewhere or shared == min(len(parts), len(wanted)):
                near = sum(part == "images" or part in loosely(beside) for part in parts[:-1])
                ranked[shared, near].append(relative)
        if not ranked:
            return None
        best = sorted(ranked[max(ranked)])
        if len(best) > 1:
            raise ShapevoteError(f"{name!r} could mean {best[0]} or {best[1]}; give the folder with --images")
        return FoundImage(best[0], self.folder / best[0])

    def holds_images(self) -> bool:
        return any(
            name.lower().endswith(IMAGE_SUFFIXES) for *_, names in os.walk(self.folder) for name in names
        )

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        """Every image below the folder, by its file's name."""
        places = defaultdict(list)
        for directory, folders, names in os.walk(self.folder):
            folders[:] = [name for name in folders if name[0] != "." and name != "masks"]
            inside = Path(directory).relative_to(self.folder)
            for name in names:
                if name.lower().endswith(IMAGE_SUFFIXES):
                    places[loosely(name)].append((inside / name).as_posix())
        return places

    def _file(self, name: str) -> FoundImage | None:
        if ".zip/" in name.lower() and is_member(self.folder / name) and is_file(self.folder / name):
            return FoundImage(name, self.folder / name)
        for relative in dict.fromkeys(map(PurePosixPath, (name, name.replace("\\", "/")))):
            directory = self.folder / relative.parent
            listing = self._listing(directory)
            names = listing.get(loosely(relative.name)) or listing.get(f"/{relative.name}", [])
            if relative.name in names:
                names = [relative.name]
            names = [
                each
                for each in names
                if each.lower().endswith(IMAGE_SUFFIXES) or image_format(directory / each)
            ] or list(filter(is_video, names))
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
                    if stem == path.name and (path.suffix[1:].isalpha() or is_video(path)):
                        stem = path.stem
                    for key in {loosely(path.name), loosely(stem)}:
                        listing[key].append(path.name)
                    if stem.isdecimal():  # a spreadsheet turns 001 into 1; no real name holds a slash
                        listing[f"/{stem.lstrip('0') or 0}"].append(path.name)
        return self._listings[directory]
