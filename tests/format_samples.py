"""Small files for the tests of readers and writers."""

import cv2
import numpy as np
import pydicom
import pytest
from pydicom import uid

from shapevote import ShapevoteError


def texture(rows=60, columns=44):
    """A smooth random picture from 0 to 1, with no symmetry."""
    picture = cv2.GaussianBlur(np.random.default_rng(0).random((rows, columns)), (0, 0), 2)
    return (picture - picture.min()) / np.ptp(picture)


def grey8(rows=60, columns=44):
    return np.rint(texture(rows, columns) * 255).astype(np.uint8)


def write_png(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(".png", grey8())[1].tobytes())
    return path


def write_dicom(path, pixels=None, photometric="MONOCHROME2", **tags):
    image = pydicom.Dataset()
    image.SOPClassUID, image.Modality = uid.ComputedRadiographyImageStorage, "CR"
    image.StudyInstanceUID, image.SeriesInstanceUID = uid.generate_uid(), uid.generate_uid()
    pixels = grey8() if pixels is None else pixels
    image.set_pixel_data(pixels, photometric, pixels.itemsize * 8)
    image.update(tags)
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save_as(path, enforce_file_format=True)
    return path


def refused(read, path, cause=""):
    """Check that reading fails with one line that names the file, and give the error."""
    with pytest.raises(ShapevoteError) as caught:
        read(path)
    message = str(caught.value)
    assert message.startswith(f"{path}: ") and "\n" not in message
    assert cause in message[len(str(path)) :]
    return caught.value
