"""Drawing points, outlines, measurements, radii and status over an image."""

import re
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from shapevote.analysis.drawing import GRADE_COLOURS, Drawing, drawings
from shapevote.core.image import Image, as_image
from shapevote.core.landmarks import Landmarks
from shapevote.core.recipe import Recipe

if TYPE_CHECKING:
    from shapevote.search.fit import Fit

Colour = tuple[int, int, int]

# BGR. Sky blue, orange and vermilion stay apart under the common kinds of colour blindness.
STATUS_COLOURS: dict[str, Colour] = {
    "ok": (255, 200, 70),
    "review": (0, 175, 255),
    "not_found": (60, 90, 255),
    "error": (60, 90, 255),
}
_RADIUS_COLOUR = (130, 255, 255)
_SHADOW = (0, 0, 0)
_SHIFT = 4  # OpenCV draws at sixteenths of a pixel
_FARTHEST_PX = 1e6
_MAX_ENLARGEMENT = 4
_LONGEST_SIDE_PX = 1200
_MAX_CAPTIONS = 6
_ALWAYS_CIRCLED = 80
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def draw_overlay(
    image: Image | np.ndarray, fits: Sequence["Fit"], recipe: Recipe, longest_side: int = _LONGEST_SIDE_PX
) -> np.ndarray:
    """Make a BGR picture of the fits, with square pixels and each fit's status in a strip below the image."""
    image = as_image(image)
    grey = _display(image, longest_side)
    scale = np.divide(grey.shape, image.pixels.shape)[::-1]
    canvas = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)
    strips = []
    for fit in fits:
        drawn = drawings(Landmarks.from_fit("", fit).on(image), recipe)
        strips.append(_caption(fit, drawn, canvas.shape[1]))
        points = (fit.points + 0.5) * scale - 0.5
        colour = STATUS_COLOURS[fit.status]
        draw_points(canvas, points, recipe, colour, np.where(fit.sure, 0, fit.radius * scale[0]))
        _draw_measurements(canvas, drawn, scale)
        _name_parts(canvas, points, recipe.parts, colour)
        if fit.object and np.isfinite(points).any():
            write_text(canvas, fit.object, np.nanmin(points, 0) - (0, 10), colour)
    return np.vstack([canvas, *strips[:_MAX_CAPTIONS]])


def _draw_measurements(canvas: np.ndarray, drawn: Sequence[Drawing], scale: np.ndarray) -> None:
    """Values stay in the strip below, since a report shows this picture beside corrected ones."""
    for each in drawn:
        lines = [((line + 0.5) * scale - 0.5).clip(-_FARTHEST_PX, _FARTHEST_PX) for line in each.lines]
        fixed = [np.rint(line * 2**_SHIFT).astype(np.int32) for line in lines]
        width = 2 if each.colour in GRADE_COLOURS[1:] else 1
        cv2.polylines(canvas, fixed, False, each.colour[::-1], width, cv2.LINE_AA, _SHIFT)


def encode_overlay(image: Image, fits: Sequence["Fit"], recipe: Recipe) -> bytes:
    """A JPEG whose comment gives the image's size and its own, so that more can be drawn on it later."""
    jpeg = cv2.imencode(".jpg", draw_overlay(image, fits, recipe), (cv2.IMWRITE_JPEG_QUALITY, 90))[
        1
    ].tobytes()
    sizes = b"shapevote %d %d %d %d" % (*image.pixels.shape[::-1], *_display_size(image, _LONGEST_SIDE_PX))
    first_end = 4 + int.from_bytes(jpeg[4:6])
    return jpeg[:first_end] + b"\xff\xfe" + (len(sizes) + 2).to_bytes(2) + sizes + jpeg[first_end:]


def read_overlay(path: Path) -> tuple[np.ndarray | None, np.ndarray]:
    """The picture without its captions, and its (x, y) scale. That is NaN if the file does not give it."""
    picture, data = None, b""
    with suppress(OSError, cv2.error):
        data = path.read_bytes()
        picture = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)
    sizes = re.search(rb"shapevote (\d+) (\d+) (\d+) (\d+)", data[:100])
    if picture is None or not sizes:
        return picture, np.full(2, np.nan)
    columns, rows, width, height = map(int, sizes.groups())
    return picture[:height], np.array([width / columns, height / rows])


def draw_points(
    canvas: np.ndarray,
    points: np.ndarray,
    recipe: Recipe,
    colour: Colour = STATUS_COLOURS["ok"],
    radius: np.ndarray | None = None,
) -> None:
    """Draw one object on a BGR array, in place. `points` and `radius` are in the canvas's pixels."""
    known = (np.abs(points) < _FARTHEST_PX).all(1)
    if not known.any():
        return
    fixed = np.rint(np.where(known[:, None], points, 0) * 2**_SHIFT).astype(np.int32)
    pairs = [
        pair
        for curve, closed in recipe.outlines
        for pair in zip(curve, curve[1:] + curve[:closed], strict=False)
        if known[pair[0]] and known[pair[1]]
    ]
    segments = fixed[np.array(pairs, int).reshape(-1, 2)]
    gap_px = np.median(np.hypot(*(segments[:, 0] - segments[:, 1]).T)) / 2**_SHIFT if pairs else np.inf
    dot_px = float(np.clip(min(gap_px / 7, max(canvas.shape[:2]) / 400), 0.6, 4))
    cv2.polylines(canvas, list(segments + 2**_SHIFT), False, _SHADOW, 1, cv2.LINE_AA, _SHIFT)
    cv2.polylines(canvas, list(segments), False, colour, 1, cv2.LINE_AA, _SHIFT)
    if radius is not None:
        radius = np.where(known & (radius < _FARTHEST_PX), radius, 0)
        for number in _circled(radius, gap_px, len(recipe.parts) or 1):
            _circle(canvas, fixed[number], radius[number] + 1, _SHADOW, 1)
            _circle(canvas, fixed[number], radius[number], _RADIUS_COLOUR, 1)
    for centre in fixed[known]:
        if dot_px > 1.5:
            _circle(canvas, centre, dot_px + 1, _SHADOW, cv2.FILLED)
        _circle(canvas, centre, dot_px, colour, cv2.FILLED)


def _circled(radius: np.ndarray, gap_px: float, part_count: int) -> np.ndarray:
    """Choose the radii to draw: all, or only each part's largest where circles would bury the outline."""
    drawn = np.flatnonzero(radius > 0)
    if len(drawn) > (0 if part_count > 1 else _ALWAYS_CIRCLED) and np.median(radius[drawn]) > gap_px / 3:
        by_part = radius.reshape(part_count, -1)
        return np.intersect1d(drawn, by_part.argmax(1) + np.arange(part_count) * by_part.shape[1])
    return drawn


def _circle(canvas: np.ndarray, centre: np.ndarray, radius_px: float, colour: Colour, thickness: int) -> None:
    cv2.circle(canvas, centre.tolist(), round(radius_px * 2**_SHIFT), colour, thickness, cv2.LINE_AA, _SHIFT)


def _display_size(image: Image, longest_side: int) -> tuple[int, int]:
    height, width = image.pixels.shape[0] * image.pixel_aspect, image.pixels.shape[1]
    zoom = min(longest_side / max(height, width), _MAX_ENLARGEMENT)
    return max(round(width * zoom), 1), max(round(height * zoom), 1)


def _display(image: Image, longest_side: int) -> np.ndarray:
    """Resample to square pixels, and window to 8 bits."""
    pixels, size = image.pixels, _display_size(image, longest_side)
    shrinks = size[0] < pixels.shape[1] / 2
    small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
    if image.window is None and pixels.dtype == np.uint8:
        return small
    black, white = image.window or np.percentile(small[::4, ::4], (0.5, 99.5))
    gain = 255 / (white - black) if white != black else 1.0
    return cv2.addWeighted(small, gain, small, 0, -black * gain, dtype=cv2.CV_8U)


def _name_parts(canvas: np.ndarray, points: np.ndarray, parts: Sequence[str], colour: Colour) -> None:
    for name, part in zip(parts, np.split(points, len(parts) or 1), strict=False):
        part = part[np.isfinite(part).all(1)]
        if len(part):
            write_text(canvas, name, np.array([part[:, 0].max() + 10, part[:, 1].mean() + 5]), colour)


def write_text(canvas: np.ndarray, text: str, position: np.ndarray, colour: Colour) -> None:
    (width, height), _ = cv2.getTextSize(text, _FONT, 0.5, 1)
    limit = (canvas.shape[1] - width - 2, canvas.shape[0] - 3)
    x, y = np.clip(position, (2, height + 2), limit).astype(int).tolist()
    cv2.rectangle(canvas, (x - 2, y - height - 2), (x + width + 2, y + 3), _SHADOW, cv2.FILLED)
    cv2.putText(canvas, text, (x, y), _FONT, 0.5, colour, 1, cv2.LINE_AA)


def _caption(fit: "Fit", drawn: Sequence[Drawing], width: int) -> np.ndarray:
    words = [f"{fit.object}: {fit.status}" if fit.object else fit.status, f"score {fit.score:.2f}"]
    text = ", ".join(filter(None, [*words, "mirrored" if fit.mirrored else "", fit.message]))
    values = "; ".join(each.caption for each in drawn if each.caption).replace("\N{DEGREE SIGN}", " deg")
    (text_width, _), _ = cv2.getTextSize(text + values, _FONT, 0.5, 1)
    letters = max(int(0.9 * len(text + values) * width / text_width), 12)
    lines = textwrap.wrap(text, letters, max_lines=4) + textwrap.wrap(values, letters, max_lines=6)
    strip = np.full((20 * len(lines) + 6, width, 3), 24, np.uint8)
    for number, line in enumerate(lines):
        cv2.putText(
            strip, line, (6, 20 * number + 18), _FONT, 0.5, STATUS_COLOURS[fit.status], 1, cv2.LINE_AA
        )
    return strip
