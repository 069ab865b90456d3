"""Which group each object of a cohort is in."""

from collections.abc import Sequence
from pathlib import Path

from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks
from shapevote.io.image import IMAGE_SUFFIXES
from shapevote.io.image_finder import loosely, without_suffix
from shapevote.io.landmark_formats.long_table import IMAGE_COLUMNS, first_of, object_name
from shapevote.io.reading import file_error
from shapevote.io.table import Table

BY_FOLDER = "folders"
"""In place of a table: an image's group is the subfolder that it is in."""


def groups_of(objects: Sequence[Landmarks], source: str | Path) -> list[str]:
    """Give each object's group, or "" for none. Names that differ only in letter case are one group."""
    if str(source) == BY_FOLDER and not Path(source).is_file():
        groups = [each.image.partition("/")[0] * ("/" in each.image) for each in objects]
    else:
        listed = _read_groups(Path(source))
        groups = [_listed_group(each, listed) for each in objects]
    spellings: dict[str, str] = {}
    groups = [spellings.setdefault(loosely(group), group) for group in groups]
    if len(set(groups) - {""}) < 2:
        example = f"; the images have names such as {objects[0].image}" if objects else ""
        raise ShapevoteError(f"{source}: puts the images in fewer than two groups{example}")
    return groups


def _read_groups(path: Path) -> dict[tuple[str, str], str]:
    table = Table(path, lambda columns: bool(first_of(IMAGE_COLUMNS, columns)), "the columns image and group")
    image = first_of(IMAGE_COLUMNS, table.columns)
    others = [column for column in table.columns if column not in ("", image, "object")]
    if "group" not in others and len(others) != 1:
        raise file_error(path, "needs a column named group, or just one column beside image")
    listed: dict[tuple[str, str], str] = {}
    for row in table:
        group = row["group" if "group" in others else others[0]]
        group = "" if group.lower() in ("na", "n/a", "#n/a", "nan") else group
        if loosely(
            listed.setdefault((loosely(row[image].replace("\\", "/")), object_name(row)), group)
        ) != loosely(group):
            raise row.error(f"puts {row[image]} in a second group")
    return listed


def _listed_group(each: Landmarks, listed: dict[tuple[str, str], str]) -> str:
    """A table may leave out an image's suffix, and need not name its objects."""
    name = loosely(each.image)
    keys = (
        (image, own) for image in (name, without_suffix(name, IMAGE_SUFFIXES)) for own in (each.object, "")
    )
    return next((listed[key] for key in keys if key in listed), "")
