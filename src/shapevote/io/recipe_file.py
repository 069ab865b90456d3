"""Recipes as TOML files."""

from itertools import count
from pathlib import Path

import msgspec

from shapevote.core.errors import ShapevoteError
from shapevote.core.recipe import Recipe
from shapevote.io.atomic import write_file

_BUNDLED = Path(__file__).parent.parent / "recipes"
_ANATOMY = ("points", "mirror_pairs", "reference", "curves", "template", "measures", "events")


def bundled_recipes() -> list[str]:
    return sorted(path.stem for path in _BUNDLED.glob("*.toml"))


def load_recipe(name_or_path: str | Path) -> Recipe:
    """Read a bundled recipe by name, or a TOML file."""
    path = _BUNDLED / f"{name_or_path}.toml" if name_or_path in bundled_recipes() else Path(name_or_path)
    if not path.is_file():
        raise ShapevoteError(f"{path}: no such file; the bundled recipes are {', '.join(bundled_recipes())}")
    try:
        return msgspec.toml.decode(path.read_text(encoding="utf-8-sig"), type=Recipe)
    except (OSError, UnicodeError, msgspec.DecodeError) as error:
        raise ShapevoteError(f"{path}: {str(error).replace('`$.', '`')}") from error


def bundled_anatomy(point_names: tuple[str, ...]) -> Recipe | None:
    """What a bundled recipe says about these very points, without its search, which suits its own data."""
    for recipe in map(load_recipe, bundled_recipes() if point_names else ()):
        if recipe.points == point_names and not recipe.parts:
            return Recipe(**{key: getattr(recipe, key) for key in _ANATOMY})
    return None


def save_choices(recipe: Recipe, model_path: str | Path) -> Path:
    """Write a recipe beside its model. One that is there and differs may have been edited, so it stays."""
    model_path, text = Path(model_path), msgspec.toml.encode(recipe)
    paths = (
        model_path.with_name(f"{model_path.stem}.recipe{f'-{n}' if n > 1 else ''}.toml") for n in count(1)
    )
    path = next(each for each in paths if not each.exists() or (each.is_file() and each.read_bytes() == text))
    save_recipe(recipe, path)
    return path


def save_recipe(recipe: Recipe, path: str | Path) -> None:
    write_file(path, msgspec.toml.encode(recipe))
