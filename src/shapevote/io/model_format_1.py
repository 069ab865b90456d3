"""Converting a model of format 1, as release 0.1.0 wrote it, to today's tables."""

from collections.abc import Callable
from typing import Any

import numpy as np

Table = dict[str, Any]
ReadArray = Callable[[Any], np.ndarray]
# Format 1 knew nothing of single points, contrast or placing. With this scatter, they raise no doubt.
_UNKNOWN = 1e5
# Its regions must therefore stand for its points as well.
_REGION_WEIGHT = 2.5
_LEVEL_SETTINGS = {"level_weight": 1.5, "middle_weight": 1.0, "tilts": True}


def upgraded(model: Table, read: ReadArray) -> Table:
    from shapevote.search.cascade import MIRROR_COST
    from shapevote.search.verdict import CANNOT_JUDGE

    old, paired = model["chain"], model["recipe"]["paired"]
    chain = _cascade(old, read) | {
        "mirror_cost": 0.0 if paired else MIRROR_COST,
        "detector": _with_forest(old["detector"], read),
        "alone": old["detector"]["settings"]["only_object"] and not paired,
    }
    if sequence := model["sequence"]:
        levels = sequence["levels"]
        sequence = sequence | {
            "part": _cascade(sequence["part"], read, sequence["limits"][2]),
            "levels": _with_forest(levels | {"settings": _LEVEL_SETTINGS | levels["settings"]}, read),
            "line": None,
            "naming": np.array([-sequence["limits"][1], 1.0]),
            "likeness": 0.0,
            "absent": sequence["limits"][0],
        }
    caveat = "" if old["confidence"]["calibrated"] else CANNOT_JUDGE
    return model | {"chain": chain, "sequence": sequence, "caveat": caveat, "residuals": None}


def _with_forest(table: Table, read: ReadArray) -> Table:
    forest = table["forest"]
    leaves = np.concatenate([read(forest["weights"]).view(np.int8)[None], read(forest["outputs"])])
    return table | {"forest": forest | {"leaves": np.ascontiguousarray(leaves.T), "binomial": False}}


def _cascade(cascade: Table, read: ReadArray, radius_factor: float = 1.0) -> Table:
    from shapevote.search.confidence import DEFAULT_CONFIDENCE, Doubts

    old = cascade["confidence"]
    terms = read(old["radius_terms"])
    votes_for_all = np.array(
        [len(set(read(each["members"]).flat) - {-1}) == len(terms) for each in cascade["stages"]]
    )
    weights = DEFAULT_CONFIDENCE.weights.copy()
    weights[Doubts._fields.index("weak_region")] = _REGION_WEIGHT
    calibration = old | {
        "pooling": votes_for_all / max(votes_for_all.sum(), 1),
        "misfit_cost": 0.0,
        "support": _unknown(len(terms)),
        "region_support": {"usual": old["region_usual"], "scatter": old["region_scatter"]},
        "texture": _unknown(len(terms)),
        "calm": _unknown(len(terms)),
        "placing": _unknown(3),
        "radius_terms": terms + np.log(max(radius_factor, 1e-3)),
    }
    return cascade | {
        "stages": [_with_forest(stage, read) | {"tiled": False} for stage in cascade["stages"]],
        "calibration": calibration,
        "confidence": {"start": DEFAULT_CONFIDENCE.start, "weights": weights},
        "mirror_cost": 0.0,
    }


def _unknown(count: int) -> Table:
    return {"usual": np.zeros(count), "scatter": np.full(count, _UNKNOWN)}
