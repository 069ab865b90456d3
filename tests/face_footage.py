"""Footage made from scikit-image's public-domain portrait of Eileen Collins."""

from functools import cache

import cv2
import numpy as np
import pytest

import shapevote

SIZE = (480, 320)
# Where the middle of her features is, and her pupils, in the portrait.
MIDDLE = np.array([224.0, 117.0])
PUPILS = np.array([[204.0, 101.0], [246.0, 103.0]])


@cache
def face_model():
    return shapevote.load_model("face")


@cache
def portrait():
    return np.ascontiguousarray(pytest.importorskip("skimage.data").astronaut()[:230, 130:320, ::-1])


def placing(at, roll=0.0, zoom=1.0):
    """The matrix from the portrait to a frame."""
    matrix = cv2.getRotationMatrix2D(MIDDLE.tolist(), roll, zoom)
    matrix[:, 2] += at - MIDDLE
    return matrix


def pupils_at(*place):
    matrix = placing(*place)
    return PUPILS @ matrix[:, :2].T + matrix[:, 2]


def frame_with(*places, picture=None, size=SIZE):
    """A wall with a face at each place, which is (at, roll, zoom) or just (at,)."""
    frame = np.full((size[1], size[0], 3), 140, np.uint8)
    for place in places:
        matrix = placing(*place)
        matrix[:, 2] += matrix[:, 0] * 130
        source = portrait() if picture is None else picture
        cv2.warpAffine(source, matrix, size, frame, borderMode=cv2.BORDER_TRANSPARENT)
    return frame


def write_clip(path, frames, rate_hz=25, codec="mp4v"):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), rate_hz, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(frame)
    writer.release()
    return path


def read_clip(path):
    capture, frames = cv2.VideoCapture(str(path)), []
    while (read := capture.read())[0]:
        frames.append(read[1])
    return frames
