"""One open image, and one reader's way to its saved labels."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import click

from shapevote.core.image import Image
from shapevote.core.landmarks import Landmarks
from shapevote.io.archive import is_file
from shapevote.io.label_store import Labels, LabelStore, pixel_key
from shapevote.study.merge import merge
from shapevote.study.study import made_elsewhere, stores_around


@dataclass(eq=False)
class Page:
    """An image and where its labels go.

    `folder` gets the store, unless one nearer or further up already knows the image. An image that has no
    file, such as a computed layer, has its labels kept in the user's own settings folder.
    """

    image: Image
    path: Path | None = None
    frame: int | None = None
    folder: Path | None = None
    key: str = field(init=False)

    def __post_init__(self) -> None:
        self.key = pixel_key(self.image)
        if self.path:
            self.path = self.path.parent.resolve() / self.path.name

    @cached_property
    def _home(self) -> LabelStore:
        if self.path is None:
            return LabelStore(Path(click.get_app_dir("shapevote")))
        inside = self.folder is not None and self.path.is_relative_to(self.folder)
        return LabelStore(self.folder if self.folder and inside else self.path.parent)

    def _by_store(self) -> Iterator[tuple[LabelStore, list[Labels]]]:
        for store in stores_around(self.path.parent) if self.path else [self._home]:
            found = store.read(self.key)
            yield store, [each for each in found if not made_elsewhere(each, store, self._home.image_folder)]

    @property
    def store(self) -> LabelStore:
        return next((store for store, labels in self._by_store() if labels), self._home)

    def read(self) -> list[Labels]:
        return [each for _, labels in self._by_store() for each in labels]

    def merged(self, found: Sequence[Landmarks], point_names: Sequence[str]) -> list[Landmarks]:
        """The image's objects under people's labels."""
        return merge(found, self.read(), point_names, self.store.read_settings().primary_reader)

    @contextmanager
    def edit(self, reader: str, point_names: Sequence[str]) -> Iterator[Labels]:
        store = self.store
        with store.edit(self.key, reader, point_names) as labels:
            if self.path and is_file(self.path):
                seen = store.sighting(self.path, self.frame)
                others = [
                    each for each in labels.sightings if (each.name, each.frame) != (seen.name, seen.frame)
                ]
                labels.sightings = [*others, seen]
            yield labels
