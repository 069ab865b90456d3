"""What `model.json` holds in format 2. docs/model-file.md says what each key means.

These tables are the format. Each lists its keys in the order that the engine's class takes them, so the
engine may rename a class or a field and still read every file. Recipes and settings use a recipe's own keys.
"""

from dataclasses import fields
from functools import cache
from typing import Any

import numpy as np
from msgspec import Struct

from shapevote.core.recipe import Recipe
from shapevote.core.settings import DetectorSettings, SequenceSettings, StageSettings

Array = np.ndarray


class ForestTable(Struct):
    bank: Array
    sizes: Array
    is_split: Array
    feature: Array
    threshold: Array
    leaves: Array
    units: Array
    binomial: bool


class ShapeTable(Struct):
    mean: Array
    modes: Array
    residual: float
    anchored: bool


class PolishTable(Struct):
    frame_size: int
    probes: Array
    weights: Array
    units: Array
    bias: Array


class StageTable(Struct):
    settings: StageSettings
    forest: ForestTable
    members: Array
    modes: Array
    span: tuple[int, int]
    tiled: bool
    polish: tuple[PolishTable, ...] = ()


class ScreenTable(Struct):
    frame_size: int
    probes: Array
    weights: Array
    shapes: Array


class DetectorTable(Struct):
    settings: DetectorSettings
    forest: ForestTable
    sizes: tuple[float, float]
    usual_sizes: tuple[float, float]
    screen: ScreenTable | None = None


class NormTable(Struct):
    usual: Array
    scatter: Array


class CalibrationTable(Struct):
    usual: Array
    chance: Array
    hopeless: Array
    absent: float
    sure: float
    pooling: Array
    misfit_cost: float
    regions: Array
    support: NormTable
    region_support: NormTable
    texture: NormTable
    calm: NormTable
    placing: NormTable
    radius_terms: Array
    radius_slopes: Array


class ConfidenceTable(Struct):
    start: float
    weights: Array


class CascadeTable(Struct):
    shape: ShapeTable
    stages: tuple[StageTable, ...]
    calibration: CalibrationTable
    confidence: ConfidenceTable
    mirror_cost: float


class ChainTable(CascadeTable):
    detector: DetectorTable
    mirrors: bool
    alone: bool


class NetworksTable(Struct):
    hidden: Array
    output: Array


class LevelsTable(Struct):
    settings: SequenceSettings
    forest: ForestTable | None
    networks: NetworksTable | None = None


class LineTable(Struct):
    settings: DetectorSettings
    forest: ForestTable
    sizes: tuple[float, float]
    usual: float


class SequenceTable(Struct):
    part: CascadeTable
    whole: ShapeTable
    levels: LevelsTable
    gap: Array
    log_gaps: Array
    seen: Array
    ends: Array
    absent: float
    line: LineTable | None
    naming: Array
    likeness: float
    presence: float = 12.0


class ResidualsTable(Struct):
    mean: Array
    steps: Array


class ModelTable(Struct):
    recipe: Recipe
    summary: dict[str, Any]
    chain: ChainTable
    sequence: SequenceTable | None
    caveat: str
    residuals: ResidualsTable | None


class Description(Struct):
    """The part of a model that measuring needs."""

    recipe: Recipe
    residuals: ResidualsTable | None = None


@cache
def _engine_classes() -> dict[type, type]:
    """Imported late, since the engine brings numba with it."""
    from shapevote.core.residuals import Residuals
    from shapevote.core.shape import ShapeModel
    from shapevote.forest.trees import Forest
    from shapevote.search import (
        calibration,
        cascade,
        chain,
        confidence,
        detector,
        levels,
        line,
        model,
        polish,
        screen,
        sequence,
        stage,
    )

    return {
        ForestTable: Forest,
        ShapeTable: ShapeModel,
        PolishTable: polish.Polish,
        StageTable: stage.Stage,
        ScreenTable: screen.Screen,
        DetectorTable: detector.Detector,
        NormTable: calibration.Norm,
        CalibrationTable: calibration.Calibration,
        ConfidenceTable: confidence.Confidence,
        CascadeTable: cascade.Cascade,
        ChainTable: chain.Chain,
        NetworksTable: levels.Networks,
        LevelsTable: levels.Levels,
        LineTable: line.LineForest,
        SequenceTable: sequence.Sequence,
        ResidualsTable: Residuals,
        ModelTable: model.Model,
    }


def to_engine(value: Any) -> Any:
    """Build the engine's objects from tables."""
    if kind := _engine_classes().get(type(value)):
        return kind(*(to_engine(getattr(value, key)) for key in value.__struct_fields__))
    return tuple(map(to_engine, value)) if isinstance(value, tuple) else value


def to_tables(value: Any) -> Any:
    """The reverse of `to_engine`."""
    for table, kind in _engine_classes().items():
        if type(value) is kind:
            return table(*(to_tables(getattr(value, field.name)) for field in fields(kind)))
    return tuple(map(to_tables, value)) if isinstance(value, tuple) else value
