"""Writing a simulated image as DICOM."""

import hashlib
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.uid import SecondaryCaptureImageStorage, generate_uid

from shapevote.core.image import Image
from shapevote.io.atomic import atomic_path

_BLANK_BUT_REQUIRED = (
    "PatientBirthDate",
    "PatientSex",
    "StudyDate",
    "StudyTime",
    "StudyID",
    "AccessionNumber",
    "ReferringPhysicianName",
    "PatientOrientation",
    "Laterality",
)


def write_dicom(image: Image, path: Path, description: str, inverted: bool = False, bits: int = 8) -> None:
    """Store an 8-bit image in `bits` bits, as MONOCHROME1 if `inverted`. UIDs follow from the pixels."""
    white = 2**bits - 1
    pixels = np.round(image.pixels * (white / 255)).astype(np.uint8 if bits == 8 else np.uint16)
    digest = hashlib.sha256(pixels.tobytes()).hexdigest()
    header = Dataset()
    header.SOPClassUID = SecondaryCaptureImageStorage
    for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
        setattr(header, keyword, generate_uid(entropy_srcs=[keyword, digest]))
    for keyword in _BLANK_BUT_REQUIRED:
        setattr(header, keyword, None)
    header.PatientName, header.PatientID = "Simulated^Phantom", f"SIM-{digest[:8]}"
    header.Modality, header.ConversionType, header.Manufacturer = "OT", "SYN", "shapevote"
    header.SeriesNumber = header.InstanceNumber = 1
    header.SeriesDescription = description
    if image.spacing:
        header.PixelSpacing = [f"{step:.6g}" for step in image.spacing]
    photometric = "MONOCHROME1" if inverted else "MONOCHROME2"
    stored = white - pixels if inverted else pixels
    header.set_pixel_data(stored, photometric, bits, generate_instance_uid=False)
    with atomic_path(path) as temporary:
        header.save_as(temporary, enforce_file_format=True)
