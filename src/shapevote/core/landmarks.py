"""The one record of an object's points. Readers, models and people make it; tables and statistics take it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np

from shapevote.core.errors import ShapevoteError
from shapevote.core.image import Image, at_detector
from shapevote.core.outline import Outline
from shapevote.core.recipe import MAX_POINTS

MAX_COORDINATE = 1e7
STATUSES = ("ok", "review", "not_found", "error")
REVIEWS = ("unreviewed", "partly reviewed", "accepted", "corrected", "labelled", "rejected")
BY_MODEL = ("model", "refitted")
BY_PERSON = ("placed", "accepted", "missing", "file")
LEVELS_IN_DOUBT = "the levels may be counted wrongly"
_UNSET: Any = None


@dataclass(frozen=True, eq=False)
class Landmarks:
    """One object's points, and all that is known of them.

    Attributes
    ----------
    image : the image's name, as in a table's `image` column
    points : (N, 2) array of (x, y) in pixels, NaN where missing
    object : tells apart several objects in one image, and is otherwise empty
    names : the points' names, or none
    person : who the image shows, from a table's column, or else empty
    origins : where each point came from, one of `BY_MODEL` or `BY_PERSON`; by default a landmark file
    radius : (N,) each point's 90% radius in pixels, NaN for a person's point
    sure : (N,) whether each of a model's points can be relied on; by default, whether the status is "ok"
    model_points : (N, 2) where the model had put the points, once a person has reviewed them
    status : one of `STATUSES`, or empty where no model has looked
    score, mirrored, message, read_as : as the model's `Fit` gave them
    reader, rejection : whose labels count, and why they rejected the object
    choices : the reader's own end vertebrae and grades, by the value's name
    spacing, spacing_source, pixel_aspect : as in `Image`
    duplicate_of : an earlier image of the same batch that this one is a copy of
    outlines : the polygons or masks' borders that a label's points were taken from
    cells : what a batch adds to each of its rows, by heading, such as the image's id and DICOM tags
    ordered : whether the points' order means something, or else only their names do
    """

    image: str
    points: np.ndarray
    object: str = ""
    names: tuple[str, ...] = ()
    person: str = ""
    origins: tuple[str, ...] = ()
    radius: np.ndarray = _UNSET
    sure: np.ndarray = _UNSET
    model_points: np.ndarray | None = None
    status: str = ""
    score: float = np.nan
    mirrored: bool | None = None
    message: str = ""
    read_as: str = ""
    reader: str = ""
    rejection: str = ""
    spacing: tuple[float, float] | None = None
    spacing_source: str | None = None
    pixel_aspect: float = 1.0
    duplicate_of: str = ""
    ordered: bool = True
    outlines: tuple[Outline, ...] = ()
    cells: Mapping[str, str] = field(default_factory=dict)
    choices: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "points", np.asarray(self.points, float).reshape(-1, 2))
        count = len(self.points)
        if len(self.origins) != count:
            object.__setattr__(self, "origins", ("model" if self.status else "file",) * count)
        if self.radius is None:
            object.__setattr__(self, "radius", np.full(count, np.nan))
        if self.sure is None:
            object.__setattr__(self, "sure", np.full(count, self.status == "ok"))

    @classmethod
    def blank(cls, image: str, count: int, object: str = "", **facts: Any) -> "Landmarks":
        """An object whose points nobody has placed."""
        return cls(image, np.full((count, 2), np.nan), object, origins=("model",) * count, **facts)

    @classmethod
    def from_fit(cls, name: str, fit: Any) -> "Landmarks":
        """The results of a model's `Fit`, on the image with this name."""
        return cls(
            name,
            fit.points,
            fit.object,
            radius=fit.radius,
            sure=fit.sure,
            status=fit.status,
            score=float(fit.score),
            mirrored=None if fit.status == "not_found" else bool(fit.mirrored),
            message=fit.message,
            read_as=fit.read_as,
        )

    @property
    def has_points(self) -> bool:
        return bool(np.isfinite(self.points).any())

    @property
    def at_detector(self) -> bool:
        """Whether its millimetres are those at the X-ray detector, which overstate the patient's."""
        return bool(self.spacing) and at_detector(self.spacing_source)

    @property
    def has_unsure_levels(self) -> bool:
        """Whether a model may have numbered repeated parts wrongly, and no person has finished them."""
        return LEVELS_IN_DOUBT in self.message and not self.by_person.all()

    @property
    def is_sure_but_for_levels(self) -> bool:
        """Whether that is the only doubt. Each reason for review adds to the message."""
        return self.message == LEVELS_IN_DOUBT and not self.reader

    @property
    def by_person(self) -> np.ndarray:
        """(N,) whether a person has decided each point."""
        return np.array([origin in BY_PERSON for origin in self.origins], bool)

    @property
    def review(self) -> str:
        """What people have done about this object: one of `REVIEWS`."""
        origins = set(self.origins)
        if self.rejection:
            return "rejected"
        if not origins.isdisjoint(BY_MODEL):
            return "partly reviewed" if self.reader or origins != {"model"} else "unreviewed"
        if "accepted" not in origins:
            return "labelled"
        return "corrected" if origins & {"placed", "missing"} else "accepted"

    @property
    def finished(self) -> bool:
        """Whether nothing is left for a person to decide."""
        return self.review not in ("unreviewed", "partly reviewed")

    def on(self, image: "Image | Landmarks") -> "Landmarks":
        """The same points, with the size and shape of an image's pixels."""
        return replace(
            self, spacing=image.spacing, spacing_source=image.spacing_source, pixel_aspect=image.pixel_aspect
        )

    def with_spacing(self, given_mm: float | tuple[float, float] | None) -> "Landmarks":
        """Take a pixel's width, or its (height, width), unless the image's own file gave a spacing."""
        if given_mm is None or (self.spacing and self.spacing_source != "given"):
            return self
        row, column = np.multiply(given_mm, 1 if np.ndim(given_mm) else (self.pixel_aspect, 1)).tolist()
        if not (0 < row < np.inf and 0 < column < np.inf):
            raise ShapevoteError(f"spacing must be above zero, not {given_mm}")
        return replace(self, spacing=(row, column), spacing_source="given", pixel_aspect=row / column)

    def with_ruler(self, spacing: tuple[float, float] | None) -> "Landmarks":
        """Take the spacing that a reader measured on the film, which overrules any other."""
        if spacing is None:
            return self
        return replace(self, spacing=spacing, spacing_source="ruler", pixel_aspect=spacing[0] / spacing[1])

    def emptied(self, status: str) -> "Landmarks":
        """The same object with no points."""
        points = np.full_like(self.points, np.nan)
        return replace(self, points=points, origins=(), radius=_UNSET, sure=_UNSET, status=status, choices={})

    def as_found(self) -> "Landmarks":
        """The model's own points, where they have been kept beside a person's. Its status has not."""
        if self.model_points is None:
            return self
        found = replace(
            self.emptied("review"), points=self.model_points, model_points=None, reader="", rejection=""
        )
        return found if found.has_points else replace(found, status="not_found")

    def moved(self, places: Sequence[int] | np.ndarray, names: tuple[str, ...], count: int) -> "Landmarks":
        """Put each point at its place among `count` points. Those that are left over are missing."""

        def spread(values: Any, filler: Any, kind: type = float) -> np.ndarray:
            result = np.full((count, *np.shape(values)[1:]), filler, kind)
            result[places] = values
            return result

        return replace(
            self,
            points=spread(self.points, np.nan),
            names=names,
            origins=tuple(spread(self.origins, "model" if self.status else "file", object)),
            radius=spread(self.radius, np.nan),
            sure=spread(self.sure, self.status == "ok", bool),
            model_points=None if self.model_points is None else spread(self.model_points, np.nan),
            ordered=True,
        )

    def checked(self) -> "Landmarks":
        """Refuse what no image could have, and tidy what a file or a caller gave."""
        check_count(len(self.points))
        if (np.abs(self.points) > MAX_COORDINATE).any():
            raise ShapevoteError(f"has a coordinate over the limit of {MAX_COORDINATE:.0f} pixels")
        points = self.points + 0 * self.points[:, ::-1]  # Half a point is none.
        return replace(self, points=points, names=real_names(tuple(self.names), len(points)))


def check_count(count: int) -> None:
    if not 1 <= count <= MAX_POINTS:
        raise ShapevoteError(f"has {count} points, which is outside the limits of 1 to {MAX_POINTS}")


@lru_cache(maxsize=16)
def real_names(names: tuple[str, ...], count: int) -> tuple[str, ...]:
    """Keep names only if they tell the points apart. An unnamed point among them takes its number."""
    names = tuple(name or str(number) for number, name in enumerate(names))
    distinct = len(names) == len(set(names)) == count
    return names if distinct and names != tuple(map(str, range(count))) else ()


def frame_name(file_name: str, frame: int | None) -> str:
    """An image's name in the tables. `frame` is None in a file that has only one."""
    return file_name if frame is None else f"{file_name}#{frame}"


def split_frame(image_name: str) -> tuple[str, int | None]:
    """Part ``scan.dcm#3`` into the file's name and the frame."""
    match = re.fullmatch(r"(.+)#(\d+)", image_name)
    return (match[1], int(match[2])) if match else (image_name, None)


def by_image(objects: Iterable[Landmarks]) -> dict[str, list[Landmarks]]:
    images: dict[str, list[Landmarks]] = {}
    for each in objects:
        images.setdefault(each.image, []).append(each)
    return images
