"""The search and training settings in a recipe."""

import msgspec

PointRef = int | str


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A table of a recipe. A misspelt key is an error."""


class Augmentation(Settings, frozen=True):
    pass


class DetectorSettings(Settings, frozen=True):
    pass


class StageSettings(Settings, frozen=True):
    points: tuple[PointRef, ...] = ()
    groups: tuple[tuple[PointRef, ...], ...] = ()
