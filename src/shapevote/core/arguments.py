"""Checking the arguments of public calls, by their names, and loading whatever is given by name or path."""

import inspect
import os
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import wraps
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, TypeVar, cast

import shapevote
from shapevote.core.errors import ShapevoteError

if TYPE_CHECKING:
    from shapevote.core.recipe import Recipe
    from shapevote.core.residuals import Residuals

_Call = TypeVar("_Call", bound=Callable[..., Any])


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike) and "\0" not in str(value)


def _is_size(value: Any) -> bool:
    is_pair = isinstance(value, Collection) and len(value) == 2
    return all(isinstance(each, Real) for each in (value if is_pair else [value]))


def _is_several(value: Any, is_one: Callable[[Any], bool]) -> bool:
    """An iterator is taken on trust, since looking at it would use it up."""
    return is_one(value) or (
        isinstance(value, Iterable) and (iter(value) is value or all(map(is_one, value)))
    )


def _is_model(value: Any) -> bool:
    return _is_path(value) or hasattr(value, "locate_objects")


# What is wanted, how to tell, and the names of the parameters.
_KINDS: tuple[tuple[str, Callable[[Any], bool], str], ...] = (
    ("a Model, or its name or file", lambda v: _is_several(v, _is_model), "model"),
    (
        "a Recipe or Model, or its name or file",
        lambda v: _is_model(v) or isinstance(v, shapevote.Recipe),
        "recipe",
    ),
    (
        "a Dataset, or a folder of labels",
        lambda v: _is_path(v) or isinstance(v, shapevote.Dataset),
        "dataset",
    ),
    (
        "a path",
        _is_path,
        "name_or_path folder_or_table folder landmarks first second output key export_dicom csv groups"
        " files_from exclude measures",
    ),
    ("a path or a pydicom Dataset", lambda v: _is_path(v) or hasattr(v, "save_as"), "path"),
    ("a path or several", lambda v: _is_several(v, _is_path), "paths folders shard_keys"),
    ("a camera's number or a path", lambda v: _is_path(v) or isinstance(v, Integral), "source"),
    ("a text or several", lambda v: _is_several(v, lambda each: isinstance(each, str)), "filters tags"),
    ("a text", lambda v: isinstance(v, str), "person pts_convention scheduler"),
    ("a whole number", lambda v: isinstance(v, Integral), "threads seed group_size frame folds"),
    ("a number", lambda v: isinstance(v, Real), "timeout_s pixel_aspect"),
    ("millimetres, as a number or as (row, column)", _is_size, "spacing_mm"),
    ("an Image, or millimetres", lambda v: _is_size(v) or isinstance(v, shapevote.Image), "spacing"),
    ("a function of (done, total, activity)", callable, "progress"),
)
_WANTED = {name: (wanted, fits) for wanted, fits, names in _KINDS for name in names.split()}


def as_model(model: Any) -> Any:
    if not _is_model(model):
        raise ShapevoteError(f"`model` must be one Model, or its name or file, not {type(model).__name__}")
    return shapevote.load_model(model) if _is_path(model) else model


def measured_by(given: Any) -> "tuple[Recipe, Residuals | None]":
    """The recipe and any residuals of a model or recipe. A name that both have means the model."""
    with suppress(ShapevoteError):
        given = as_model(given)
    return _as_recipe(given), getattr(given, "residuals", None)


def _as_recipe(recipe: Any) -> Any:
    loaded = as_model(recipe) if _is_path(recipe) and str(recipe).endswith(".shapevote") else recipe
    return shapevote.load_recipe(loaded) if _is_path(loaded) else getattr(loaded, "recipe", loaded)


def _as_dataset(dataset: Any) -> Any:
    return shapevote.read_dataset(dataset) if _is_path(dataset) else dataset


_LOADERS = {"model": as_model, "recipe": _as_recipe, "dataset": _as_dataset}


def checked(call: _Call) -> _Call:
    """Make a call refuse an argument of the wrong kind with `ShapevoteError`, and load those given by name.

    A parameter that is declared to take a `Path` as well is left to load its own.
    """
    signature = inspect.signature(call)

    @wraps(call)
    def checked_call(*arguments: Any, **keywords: Any) -> Any:
        bound = signature.bind(*arguments, **keywords)
        for name, value in bound.arguments.items():
            parameter = signature.parameters[name]
            if name in _WANTED and value is not parameter.default:
                check_argument(name, value)
                if name in _LOADERS and "Path" not in str(parameter.annotation):
                    bound.arguments[name] = _LOADERS[name](value)
        return call(*bound.args, **bound.kwargs)

    return cast(_Call, checked_call)


def check_argument(name: str, value: Any) -> None:
    wanted, fits = _WANTED[name]
    if not fits(value):
        raise ShapevoteError(f"`{name}` must be {wanted}, not {type(value).__name__}")
