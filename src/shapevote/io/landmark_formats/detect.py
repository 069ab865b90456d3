"""Telling a landmark file's format from its content, since most share their suffix with others."""

import re
from pathlib import Path

import msgspec

from shapevote.io.landmark_formats.plain_text import fields

KNOWN = (
    ".pts, long and wide tables, COCO, labelme, CVAT, Label Studio, YOLO pose, DeepLabCut, TPS, dlib's XML, "
    "Slicer's .mrk.json and .fcsv, napari, ImageJ, and text with x and y on each line"
)
_BY_SUFFIX = {".pts": "pts", ".mrk.json": "slicer", ".fcsv": "fcsv", ".tps": "tps"}
_JSON_KEYS = {"markups": "slicer", "shapes": "labelme"}
_START_BYTES = 65_536
_LARGEST_JSON_MB = 500
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan?", re.IGNORECASE)
_BY_START = {
    "pts": re.compile(r"^\s*n_points\s*:", re.IGNORECASE | re.MULTILINE),
    "tps": re.compile(r"\A\s*LM3?\s*=", re.IGNORECASE),
    "fcsv": re.compile(r"\A\s*#\s*Markups fiducial file"),
    "cvat": re.compile(r"\A\s*<.*?(?<=<)annotations[\s>]", re.DOTALL),
    "dlib": re.compile(r"\A\s*<.*?(?<=<)dataset[\s>].*<images[\s>]", re.DOTALL),
}


def detect_format(path: Path) -> str | None:
    """Name the format, or give None. Any text may be a "table", which only reading it will show."""
    for suffix, format in _BY_SUFFIX.items():
        if path.name.lower().endswith(suffix):
            return format
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        start = file.read(_START_BYTES)
    for format, pattern in _BY_START.items():
        if pattern.search(start):
            return format
    if path.suffix.lower() == ".json":
        return _json_format(path, start)
    if path.suffix.lower() == ".xml":
        return None
    lines = (fields(line) for line in start.splitlines() if not line.lstrip().startswith("# "))
    first = next(filter(None, lines), [])
    if path.suffix.lower() == ".txt" and [word.lower() for word in first] == ["x", "y"]:
        return "xy"
    if len(first) > 1 and all(map(_NUMBER.fullmatch, first)):
        return (
            "xy"
            if len(first) == 2
            else "yolo"
            if len(first) > 4 and path.suffix.lower() == ".txt"
            else "table"
        )
    return "table"


def _json_format(path: Path, start: str) -> str | None:
    if start.lstrip().startswith("["):
        return "label-studio" if re.search(r'"(annotations|keypointlabels)"\s*:', start) else None
    keys = set(re.findall(r'"(\w+)"\s*:', start))  # a damaged or overlarge file gets its own reader's error
    if path.stat().st_size <= _LARGEST_JSON_MB * 10**6:
        try:
            keys = set(msgspec.json.decode(path.read_text("utf-8-sig"), type=dict[str, msgspec.Raw]))
        except (msgspec.DecodeError, RecursionError, UnicodeError):
            keys |= {"annotations"} if "file_name" in keys else set()
    if "annotations" in keys and keys & {"images", "data"}:
        return "coco" if "images" in keys else "label-studio"
    return next((format for key, format in _JSON_KEYS.items() if key in keys), None)
