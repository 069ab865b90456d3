"""COCO keypoints: (x, y, visibility) triples in 0-based pixels, where visibility 0 means unlabelled."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct, json

from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks
from shapevote.io.landmark_formats.base import Context, check_stated_size, read_json, shared_names

MAX_FILE_MB = 500
_VISIBLE = 2


class _Image(Struct):
    id: int | str
    file_name: str
    width: int | None = None
    height: int | None = None


class _Annotation(Struct):
    image_id: int | str
    category_id: int | str = 0
    keypoints: list[float] = []
    segmentation: list[list[float] | float] | dict[str, Any] | None = None
    object: str | None = None  # ours: COCO has no name for an object


class _Category(Struct):
    id: int | str
    name: str = ""
    keypoints: list[str | int] = []


class CocoFile(Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category] = []


def read_coco(path: Path) -> CocoFile:
    return read_json(path, CocoFile, MAX_FILE_MB)


def read(path: Path, context: Context) -> list[Landmarks]:
    file = read_coco(path)
    images = {image.id: image.file_name for image in file.images}
    if len(images) < len(file.images):
        raise ShapevoteError("two of its images share an id")
    names = {category.id: tuple(map(str, category.keypoints)) for category in file.categories}
    labelled = [each for each in file.annotations if any(each.keypoints[2::3])]
    totals = Counter(each.image_id for each in labelled)
    for stated in file.images:
        if stated.id in totals and stated.width and stated.file_name:
            check_stated_size(context.source(stated.file_name), stated.width, stated.height)
    seen: Counter[int | str] = Counter()
    objects = []
    for each in labelled:
        if not images.get(each.image_id):
            raise ShapevoteError(f"an annotation has the image_id {each.image_id!r}, which names no image")
        image, point_names = images[each.image_id], names.get(each.category_id, ())
        if len(each.keypoints) % 3 or len(point_names) not in (0, len(each.keypoints) // 3):
            raise ShapevoteError(
                f"{image} has {len(each.keypoints)} keypoint values, not three for each point"
            )
        triples = np.reshape(each.keypoints, (-1, 3))
        number = str(seen[each.image_id]) if totals[each.image_id] > 1 else ""
        seen[each.image_id] += 1
        points = np.where(triples[:, 2:] > 0, triples[:, :2], np.nan)
        objects.append(Landmarks(image, points, number if each.object is None else each.object, point_names))
    return objects


def write(path: Path, objects: Sequence[Landmarks], context: Context) -> None:
    names = shared_names(objects) or [str(n) for each in objects[:1] for n in range(len(each.points))]
    images: dict[str, dict[str, Any]] = {}
    annotations = []
    for number, each in enumerate(objects, 1):
        if each.image not in images:
            source = context.source(each.image)
            size = {"width": source.columns, "height": source.rows} if source else {}
            images[each.image] = {"id": len(images) + 1, "file_name": each.image, **size}
        annotations.append({"id": number, "image_id": images[each.image]["id"], **_annotation(each)})
    categories = [{"id": 1, "name": "object", "keypoints": names, "skeleton": []}]
    path.write_bytes(
        json.encode({"images": list(images.values()), "annotations": annotations, "categories": categories})
    )


def _annotation(landmarks: Landmarks) -> dict[str, Any]:
    points = landmarks.points.round(6)
    present = points[~np.isnan(points[:, 0])]
    box = [*present.min(0).tolist(), *np.ptp(present, axis=0).tolist()] if len(present) else [0, 0, 0, 0]
    triples = [(0, 0, 0) if np.isnan(x) else (x, y, _VISIBLE) for x, y in points.tolist()]
    return {
        "category_id": 1,
        "keypoints": [value for triple in triples for value in triple],
        "num_keypoints": len(present),
        "bbox": box,
        "area": box[2] * box[3],
        "iscrowd": 0,
        "object": landmarks.object,
    }
