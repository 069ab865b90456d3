"""dlib's shape predictor, trained on the whole of each film, shrunk to 600 rows."""

import cv2
import dlib
import numpy as np

from shapevote.core.dataset import Dataset

ROWS = 600


def train_dlib(dataset: Dataset, quick: bool = False) -> dlib.shape_predictor:
    options = dlib.shape_predictor_training_options()
    options.cascade_depth, options.nu, options.feature_pool_size = 2 if quick else 15, 0.05, 800
    options.num_test_splits, options.oversampling_translation_jitter = 50, 0.05
    options.oversampling_amount, options.num_threads = 40, 0
    images, objects = [], []
    for example in dataset:
        small, zoom = _shrunk(example.load().pixels)
        points = np.rint((example.points + 0.5) * zoom - 0.5).astype(int).tolist()
        images.append(small)
        objects.append([dlib.full_object_detection(_whole(small), [dlib.point(*each) for each in points])])
    return dlib.train_shape_predictor(images, objects, options)


def locate_dlib(predictor: dlib.shape_predictor, pixels: np.ndarray) -> np.ndarray:
    """Predict on an 8-bit or a 12-bit film. A full-size cephalogram shrinks to exactly a quarter."""
    small, zoom = _shrunk(pixels)
    if small.dtype != np.uint8:
        small = cv2.convertScaleAbs(small, alpha=255 / 4095)
    return (
        np.array([(part.x, part.y) for part in predictor(small, _whole(small)).parts()]) + 0.5
    ) / zoom - 0.5


def _shrunk(pixels: np.ndarray) -> tuple[np.ndarray, float]:
    zoom = ROWS / len(pixels)
    return cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA), zoom


def _whole(pixels: np.ndarray) -> dlib.rectangle:
    return dlib.rectangle(0, 0, pixels.shape[1] - 1, pixels.shape[0] - 1)
