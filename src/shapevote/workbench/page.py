"""One open image, and one reader's way to its saved labels."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import click

from shapevote.core.errors import ShapevoteError
from shapevote.core.image import Image
from shapevote.io.label_store import Labels, LabelStore, pixel_key, stores_above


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
        self.key = pixel_key(self.image.pixels)
        if self.path:
            self.path = self.path.parent.resolve() / self.path.name

    def _stores(self) -> list[LabelStore]:
        return stores_above(self.path.parent) if self.path else [self._home()]

    def _home(self) -> LabelStore:
        if self.path is None:
            return LabelStore(Path(click.get_app_dir("shapevote")))
        inside = self.folder is not None and self.path.is_relative_to(self.folder)
        return LabelStore(self.folder if self.folder and inside else self.path.parent)

    @property
    def store(self) -> LabelStore:
        return next((store for store in self._stores() if (store.path / self.key).is_dir()), self._home())

    def why_read_only(self) -> str:
        """Empty if labels can be saved."""
        try:
            if self.path:
                self.store.check_writable()
        except ShapevoteError as error:
            return str(error)
        return ""

    def read(self) -> list[Labels]:
        return [labels for store in self._stores() for labels in store.read(self.key)]

    @contextmanager
    def edit(self, reader: str) -> Iterator[Labels]:
        store = self.store
        with store.edit(self.key, reader) as labels:
            if self.path and self.path.is_file():
                seen = store.sighting(self.path, self.frame)
                others = [
                    each for each in labels.sightings if (each.name, each.frame) != (seen.name, seen.frame)
                ]
                labels.sightings = [*others, seen]
            yield labels
