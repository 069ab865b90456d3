"""The manifest's readers and writer: images and landmark files as layers, and points back to a file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import napari
import numpy as np

from shapevote._napari.images import image_layer_data, image_under, placement
from shapevote._napari.overlays import COLOURS
from shapevote._napari.units import watch_units
from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import by_image
from shapevote.io.image import image_format, is_video, read_frames, read_image
from shapevote.io.image_finder import ImageFinder
from shapevote.io.landmarks import LANDMARK_SUFFIXES, Landmarks, read_landmarks, write_landmarks
from shapevote.study.folders import image_folder
from shapevote.workbench.stacks import VideoArray

_MOST_IMAGES = 12
_MOST_NAMES = 100
_CAPTIONS = {"size": 8, "color": "#ff3d94", "anchor": "upper_left"}


def get_reader(path: str | list[str]) -> Callable[[Any], list] | None:
    paths = [Path(path)] if isinstance(path, str) else [Path(each) for each in path]
    if len(paths) == 1 and paths[0].is_dir():
        return _open_in_workbench
    if not all(
        each.is_file() and (_holds_landmarks(each) or is_video(each) or image_format(each)) for each in paths
    ):
        return None
    watch_units()
    if len(paths) == 1 or not all(map(image_format, paths)):
        return lambda _: [layer for each in paths for layer in read(each)]
    return lambda _: [
        image_layer_data([image for each in paths for _, image in read_frames(each)], paths[0].name)
    ]


def _open_in_workbench(folder: str) -> list:
    from shapevote._napari.dock import open_widget

    open_widget(napari.current_viewer(), "Workbench").open_folder(Path(folder))
    return [(None,)]  # napari's way to say that there is no layer to add


def _holds_landmarks(path: Path) -> bool:
    return path.name.lower().endswith(LANDMARK_SUFFIXES)


def read(
    path: Path, spacing_mm: float | None = None, pts_convention: str | None = None
) -> list[tuple[Any, dict, str]]:
    """The layers of a file. A landmark file brings its images with it."""
    if is_video(path):
        settings = {"name": path.name, "rgb": True, "multiscale": False}
        return [(VideoArray(path), settings | {"metadata": {"shapevote": {"path": path}}}, "image")]
    if not _holds_landmarks(path):
        return [image_layer_data([image for _, image in read_frames(path, spacing_mm)], path.name, path)]
    images = ImageFinder(image_folder(path))
    listed = by_image(
        read_landmarks(path, images.folder, pts_convention=pts_convention, spacing_mm=spacing_mm)
    )
    if not 0 < len(listed) <= _MOST_IMAGES:
        raise ShapevoteError(
            f"{path}: holds points on {len(listed)} images, and up to {_MOST_IMAGES} open as layers; "
            "open its folder in the workbench"
        )
    layers = []
    for name, objects in listed.items():
        found, placed = images.find(name), {}
        if found:
            image = read_image(found.path, spacing_mm, found.frame or 0)
            layers.append(image_layer_data([image], name, found.path, found.frame))
            placed = placement(image)
        source = {
            "image_path": found and found.path,
            "image_name": name,
            "spacing_mm": spacing_mm,
            "pts_convention": pts_convention,
        }
        source["partial_file"] = path.resolve() if len(listed) > 1 else None
        layers.append(points_layer_data(objects, f"{name} points", placed, source))
    return layers


def points_layer_data(
    objects: list[Landmarks], name: str, placed: dict, metadata: dict
) -> tuple[Any, dict, str]:
    """Each point carries its number, so that deleting one leaves a gap and renumbers nothing."""
    count = len(objects[0].points)
    names = objects[0].names or ("",) * count
    points = np.concatenate([each.points for each in objects])
    present = np.isfinite(points[:, 0])
    numbers = np.tile(np.arange(count), len(objects))[present]
    settings = {
        "name": name,
        "ndim": 2,
        "features": {
            "point": numbers,
            "name": np.array([names[n] or str(n) for n in numbers], object),
            "object": np.repeat(np.array([each.object for each in objects], object), count)[present],
        },
        "feature_defaults": {"point": -1, "name": "new", "object": objects[0].object},
        "text": _CAPTIONS | {"string": "   {name}" if len(numbers) <= _MOST_NAMES else {"constant": ""}},
        "face_color": COLOURS["theirs"],
        "border_width": 0,
        "canvas_size_limits": (8, 8),
        "metadata": metadata | {"point_names": names},
    }
    return points[present, ::-1], settings | placed, "points"


def write_points(path: str, data: Any, meta: dict) -> list[str]:
    """Save a points layer in the format that the suffix stands for. napari has asked about overwriting."""
    metadata, target = meta["metadata"], Path(path)
    if metadata.get("partial_file") == target.resolve():
        raise ShapevoteError(
            f"{path}: holds other images' labels too, which would be lost; choose another name"
        )
    image_path, viewer = metadata.get("image_path"), napari.current_viewer()
    # A layer that the user made has a scale of its own, and was drawn on whatever image is in view.
    if "point_names" not in metadata and viewer and (image := image_under(viewer)) is not None:
        placed = {key: meta[key] for key in ("scale", "translate", "rotate", "shear", "affine")}
        drawn = napari.layers.Points(data, **placed)
        data = [np.array(image.world_to_data(drawn.data_to_world(each)))[-drawn.ndim :] for each in data]
        source = image.metadata.get("shapevote", {}).get("path") or image.source.path
        image_path = source and Path(source)
    image_name = metadata.get("image_name") or (image_path.name if image_path else target.stem)
    objects = _objects(np.asarray(data, float), meta["features"], metadata.get("point_names", ()), image_name)
    as_read = {key: metadata.get(key) for key in ("spacing_mm", "pts_convention")}
    write_landmarks(target, objects, image=image_path, overwrite=True, **as_read)
    return [path]


def _objects(data: np.ndarray, features: Any, names: tuple[str, ...], image_name: str) -> list[Landmarks]:
    """Rows to objects. A point that was added by hand fills the first gap, or else goes at the end."""
    if data.shape[1] > 3 or not len(data):
        raise ShapevoteError("only a layer with points on an image or a stack can be saved as landmarks")
    numbers = list(features["point"]) if "point" in features else [-1] * len(data)
    owners = list(features["object"]) if "object" in features else [""] * len(data)
    rows: dict[tuple[str, str], list[tuple[int, np.ndarray]]] = {}
    for row, number, owner in zip(data, numbers, owners, strict=True):
        image = f"{image_name}#{round(row[0])}" if len(row) == 3 else image_name
        rows.setdefault((image, str(owner)), []).append((int(number), row[:-3:-1]))
    size = max(len(names), max(numbers) + 1, *map(len, rows.values()))
    objects = []
    for (image, owner), members in rows.items():
        points = np.full((size, 2), np.nan)
        for number, xy in sorted(members, key=lambda member: member[0] < 0):
            free = np.isnan(points[:, 0])
            points[number if number >= 0 and free[number] else free.argmax()] = xy
        objects.append(
            Landmarks(image, points, owner, tuple(names) if len(names) == size and all(names) else ())
        )
    return objects
