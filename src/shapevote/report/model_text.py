"""What `shapevote info` says of a model or an image."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from shapevote.io.image import describe_image
from shapevote.io.model_file import SUFFIX, bundled_models, is_model, load_model

if TYPE_CHECKING:
    from shapevote.search.model import Model


def describe_file(name_or_path: str) -> dict[str, Any]:
    """JSON-ready facts about a model or an image."""
    path = Path(name_or_path)
    if path.exists() and not (name_or_path in bundled_models() or path.suffix == SUFFIX or is_model(path)):
        return describe_image(path)
    model = load_model(name_or_path)
    recipe = model.recipe
    return {
        **{key: getattr(recipe, key) for key in ("name", "description", "terms", "credit", "simulated")},
        "point_names": model.point_names,
        "training": model.summary,
        "caveat": model.caveat,
        "stages": [
            f"{stage.name or 'stage'}: {stage.trees} trees, {stage.frame_size} px, "
            f"groups of {stage.group_size}"
            for stage in recipe.stages
        ],
        "recipe": msgspec.to_builtins(recipe),
    }


def held_out_error(summary: dict[str, Any]) -> str:
    px, mm, percent = (summary.get(f"held_out_error_{unit}") for unit in ("px", "mm", "percent_of_size"))
    if not (isinstance(px, float) and isinstance(percent, float)):
        return "not measured"
    length = f"{mm:.2f} mm" if isinstance(mm, float) else f"{px:.2f} pixels"
    searches, failures = summary.get("searches"), summary.get("failures")
    failed = f"; {failures} of {searches} searches failed" if searches else ""
    return f"{length}, {percent:.2f}% of the object's size{failed}"


def advice(model: "Model") -> str:
    """Why a model's fits are `review` at best, and what would help. Empty if they can be `ok`."""
    if not model.caveat:
        return ""
    remedies = ["label more people"]
    if model.recipe.stages[0].surroundings or model.shape.anchored:
        remedies.append("add points on nearby structures that look like no others, or crop the films alike")
    remedies.append("check that each point marks the same place on every image")
    return f"Its results will be `review` at best: {model.caveat}. To mend that, {'; '.join(remedies)}."


def as_text(facts: dict[str, Any]) -> str:
    """Lay out what `describe_file` gave, a fact to a line."""
    if "recipe" in facts:
        training, names = facts["training"], facts["point_names"]
        facts = {
            **{key: facts[key] for key in ("name", "description", "terms", "credit") if facts[key]},
            "points": f"{len(names)}: {', '.join(names[:8])}{', ...' if len(names) > 8 else ''}",
            "trained on": f"{training.get('examples')} {'simulated ' if facts['simulated'] else ''}"
            f"examples of {training.get('people')} people",
            "held-out error": held_out_error(training),
            "best status": "review" if facts["caveat"] or facts["simulated"] else "ok",
            "stages": "; ".join(facts["stages"]),
        }
    width = max(map(len, facts))
    return "\n".join(
        f"{key:<{width}}  {'unknown' if value is None else value}" for key, value in facts.items()
    )
