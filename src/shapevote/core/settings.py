"""The search and training settings in a recipe. Lengths are in pixels of the reference frame."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

MAX_GROUP_SIZE = 64

PointRef = int | str
Share = Annotated[float, Meta(ge=0, le=1)]
Degrees = Annotated[float, Meta(ge=0, le=180)]
Pixels = Annotated[int, Meta(ge=1, le=60)]
Sizes = tuple[Annotated[float, Meta(ge=0.002)], Annotated[float, Meta(le=10)]]


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A table of a recipe. A misspelt key is an error."""


class Augmentation(Settings, frozen=True):
    """How strongly training images are altered. Zero turns an effect off."""

    stretch: Share = 0.08
    border: Share = 0.0
    light: Share = 0.0
    blur: Share = 0.0
    noise: Share = 0.0
    occlusion: Share = 0.0
    clutter: Share = 0.0


class ForestSettings(Settings, frozen=True):
    """What a stage and the detector share: the frame, the perturbations and the trees."""

    frame_size: Annotated[int, Meta(ge=1, le=2000)] = 100
    patch: Annotated[int, Meta(ge=7, le=127)] = 31
    displacement: Pixels = 8
    scale: Annotated[float, Meta(ge=0, le=0.7)] = 0.08
    angle: Degrees = 6.0
    step: Pixels = 3
    trees: Annotated[int, Meta(ge=1, le=200)] = 8
    depth: Annotated[int, Meta(ge=1, le=30)] = 10
    min_leaf: Annotated[int, Meta(ge=1, le=2_000_000)] = 4
    samples: Annotated[int, Meta(ge=20, le=2_000_000)] = 12_000
    frames: Annotated[int, Meta(ge=1, le=50_000)] = 200
    features: Literal["pairs", "brightness", "haar"] = "pairs"
    candidates: Annotated[int, Meta(ge=1, le=2000)] = 48
    thresholds: Annotated[int, Meta(ge=1, le=64)] = 1
    split_samples: Annotated[int, Meta(ge=0, le=2_000_000)] = 128
    bootstrap: bool = False
    surroundings: bool = False


class ScreenSettings(Settings, frozen=True):
    """Linear templates that judge the detector's candidates, one for each of the object's `aspects`."""

    frame_size: Annotated[int, Meta(ge=8, le=200)] = 30
    aspects: Annotated[int, Meta(ge=1, le=12)] = 3
    samples: Annotated[int, Meta(ge=100, le=100_000)] = 15_000


class PolishSettings(Settings, frozen=True):
    """Linear corrections after the last stage, one in each of `frame_sizes`."""

    frame_sizes: Annotated[tuple[Annotated[int, Meta(ge=8, le=2000)], ...], Meta(min_length=1, max_length=8)]
    side: Annotated[int, Meta(ge=2, le=9)] = 3
    samples: Annotated[int, Meta(ge=20, le=100_000)] = 16_000
    ridge: Annotated[float, Meta(ge=1, le=1e6)] = 200.0


class StageSettings(ForestSettings, frozen=True):
    """One RFRV-CLM in the chain. With no `points`, it votes for all of them."""

    name: str = ""
    points: tuple[PointRef, ...] = ()
    group_size: Annotated[int, Meta(ge=1, le=MAX_GROUP_SIZE)] = 1
    groups: tuple[Annotated[tuple[PointRef, ...], Meta(min_length=1, max_length=MAX_GROUP_SIZE)], ...] = ()
    voting: Literal["unit", "weighted", "gaussian", "samples"] = "weighted"
    search: Annotated[int, Meta(ge=0, le=60)] = 8
    iterations: Annotated[int, Meta(ge=1, le=20)] = 1
    matching: Literal["weighted", "paper"] = "weighted"
    relax: bool = True
    stiffness: Annotated[float, Meta(ge=0, le=100)] = 0.2
    fuse: bool = False
    rigid: bool = False
    settled: Annotated[float, Meta(ge=0, le=60)] = 0.0
    displacements: Literal["triangular", "uniform"] = "triangular"


class DetectorSettings(ForestSettings, frozen=True):
    """The Hough forest. `sizes` bounds the object's longer side, as a share of the image's longer side."""

    frame_size: Annotated[int, Meta(ge=1, le=100)] = 24
    patch: Annotated[int, Meta(ge=7, le=63)] = 25
    displacement: Pixels = 6
    scale: Annotated[float, Meta(ge=0.05, le=0.7)] = 0.22
    angle: Annotated[float, Meta(ge=3, le=180)] = 18.0
    step: Annotated[int, Meta(ge=1, le=8)] = 2
    depth: Annotated[int, Meta(ge=1, le=30)] = 11
    samples: Annotated[int, Meta(ge=20, le=2_000_000)] = 30_000
    frames: Annotated[int, Meta(ge=1, le=50_000)] = 600
    max_angle: Degrees = 40.0
    sizes: Sizes | None = None
    usual_sizes: Sizes | None = None
    shortlist: Annotated[int, Meta(ge=1, le=100)] = 6
    only_object: bool = True

    def __post_init__(self) -> None:
        for key, sizes in (("sizes", self.sizes), ("usual_sizes", self.usual_sizes)):
            if sizes and sizes[0] > sizes[1]:
                raise ValueError(f"`{key}` must be the least and then the greatest")


class SequenceSettings(ForestSettings, frozen=True):
    """The networks that tell which of the repeated parts each one is, from a wide view about it.

    They learn from `samples` bands, `patch` pixels across the row and `along` along it. The keys that
    describe trees serve only an older model's forest. `line` finds the line of the parts.
    `guide` holds the stages that fit the whole row, after the detector.
    """

    frame_size: Annotated[int, Meta(ge=4, le=100)] = 10
    patch: Annotated[int, Meta(ge=7, le=127)] = 71
    displacement: Pixels = 2
    scale: Annotated[float, Meta(ge=0, le=0.7)] = 0.15
    angle: Degrees = 10.0
    trees: Annotated[int, Meta(ge=1, le=200)] = 12
    frames: Annotated[int, Meta(ge=1, le=50_000)] = 4000
    samples: Annotated[int, Meta(ge=20, le=2_000_000)] = 40_000
    depth: Annotated[int, Meta(ge=1, le=30)] = 12
    min_leaf: Annotated[int, Meta(ge=1, le=2_000_000)] = 8
    along: Annotated[int, Meta(ge=0, le=127)] = 0
    line: DetectorSettings | None = None
    guide: tuple[StageSettings, ...] = ()
    level_weight: Annotated[float, Meta(ge=0, le=100)] = 3.0
    framing_weight: Annotated[float, Meta(ge=0, le=100)] = 1.0
    middle_weight: Share = 0.1
    smoothing: Share = 0.0
    tilts: bool = False
