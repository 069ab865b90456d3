"""Recipes as TOML files."""

from pathlib import Path

import msgspec

from shapevote.core.errors import ShapevoteError
from shapevote.core.recipe import Recipe
from shapevote.io.atomic import atomic_path

_BUNDLED = Path(__file__).parent.parent / "recipes"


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


def save_recipe(recipe: Recipe, path: str | Path) -> None:
    with atomic_path(path) as temporary:
        temporary.write_bytes(msgspec.toml.encode(recipe))
