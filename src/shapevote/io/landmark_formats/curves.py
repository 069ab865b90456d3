"""Manchester curve files, which say how the points of a .pts file join up."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from shapevote.core.errors import ShapevoteError
from shapevote.core.recipe import MAX_POINTS, Curve
from shapevote.io.atomic import atomic_path
from shapevote.io.reading import naming, read_text

_MAX_FILE_MB = 1
_MAX_INDICES = 20 * MAX_POINTS
_TOKEN = re.compile(r"[{}:]|[^\s{}:]+")
_IS_OPEN = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def read_curves(path: str | Path) -> tuple[Curve, ...]:
    """Read ``curves: { curve: { name: Chin open: true indices: { 0 1 4 : 9 } } }``."""
    with naming(path):
        tokens = iter(_TOKEN.findall(re.sub(r"//.*", "", read_text(Path(path), _MAX_FILE_MB))))
        curves, total, depth = [], 0, 0
        for token in tokens:
            depth += (token == "{") - (token == "}")
            if token.lower() == "curve":
                _expect(tokens, ":{")
                curves.append(_curve(tokens))
                total += len(curves[-1].points)
                if total > _MAX_INDICES:
                    raise ShapevoteError(f"its curves are over the limit of {_MAX_INDICES} points in all")
        if depth or not curves:
            raise ShapevoteError("is cut short: its braces do not match" if depth else "holds no curve")
        return tuple(curves)


def write_curves(path: str | Path, curves: Iterable[Curve]) -> None:
    """Write curves whose points are numbers. The format has no quoting, so a name becomes one word."""
    lines = ["curves: {"]
    for number, curve in enumerate(curves):
        name = re.sub(r"[\s{}:/]+", "_", curve.name) or f"curve{number}"
        indices = " ".join(map(str, curve.points))
        lines.append(
            f"  curve: {{ name: {name} open: {str(not curve.closed).lower()} indices: {{ {indices} }} }}"
        )
    with atomic_path(path) as temporary:
        temporary.write_text("\n".join([*lines, "}\n"]), encoding="utf-8", newline="\n")


def _next(tokens: Iterator[str]) -> str:
    token = next(tokens, None)
    if token is None:
        raise ShapevoteError("is cut short: it ends inside a curve")
    return token


def _expect(tokens: Iterator[str], marks: str) -> None:
    for mark in marks:
        if (token := _next(tokens)) != mark:
            raise ShapevoteError(f"expected {mark!r}, not {token[:40]!r}")


def _curve(tokens: Iterator[str]) -> Curve:
    values, points = {"name": "", "open": "true"}, []
    while (key := _next(tokens).lower()) != "}":
        if key == "indices":
            _expect(tokens, ":{")
            points = _indices(tokens)
        else:
            _expect(tokens, ":")
            values[key] = _next(tokens)
    if values["open"].lower() not in _IS_OPEN:
        raise ShapevoteError(f"`open` must be true or false, not {values['open'][:40]!r}")
    closed = not _IS_OPEN[values["open"].lower()]
    if len(points) > 2 and points[0] == points[-1]:
        points, closed = points[:-1], True
    if len(points) < 2:
        raise ShapevoteError(f"the curve {values['name'][:40]!r} has fewer than two points")
    return Curve(points=tuple(points), name=values["name"], closed=closed)


def _indices(tokens: Iterator[str]) -> list[int]:
    points: list[int] = []
    while (token := _next(tokens)) != "}":
        if token == ":" and points:
            end = _index(_next(tokens))
            step = 1 if end >= points[-1] else -1
            points += range(points[-1] + step, end + step, step)
        else:
            points.append(_index(token))
        if len(points) > MAX_POINTS:
            raise ShapevoteError(f"a curve is over the limit of {MAX_POINTS} points")
    return points


def _index(token: str) -> int:
    if not (re.fullmatch(r"[0-9]{1,9}", token) and int(token) < MAX_POINTS):
        raise ShapevoteError(f"expected a point number below {MAX_POINTS}, not {token[:40]!r}")
    return int(token)
