import os

import numpy as np
import pytest
import SimpleITK as sitk
from format_samples import grey8, refused

from shapevote.io.image import read_frames, read_image

SUFFIXES = [".mha", ".mhd", ".nrrd", ".nii", ".nii.gz"]
PIXELS = grey8().astype(np.int16) * 9 - 500


def write(path, voxels, spacing=None, compress=False):
    volume = sitk.GetImageFromArray(voxels)
    if spacing:
        volume.SetSpacing(spacing)
    sitk.WriteImage(volume, str(path), compress)
    return path


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_slice_in_any_plane(tmp_path, suffix):
    for voxels, spacing in [
        (PIXELS, (0.25, 0.5)),
        (PIXELS[None], (0.25, 0.5, 3)),
        (PIXELS[:, None], (0.25, 3, 0.5)),
        (PIXELS[..., None], (3, 0.25, 0.5)),
    ]:
        image = read_image(write(tmp_path / f"a{suffix}", voxels, spacing, compress=voxels.ndim == 2))
        assert np.array_equal(image.pixels, PIXELS) and image.spacing == (0.5, 0.25)


def test_slices_are_frames_and_a_spacing_of_one_is_unknown(tmp_path):
    frames = dict(read_frames(write(tmp_path / "a.nrrd", np.stack([PIXELS, -PIXELS]))))
    assert np.array_equal(frames["#1"].pixels, -PIXELS) and frames["#1"].spacing is None


@pytest.mark.parametrize(
    ("suffix", "line", "spacing"),
    [
        (".nrrd", 'space units: "microns" "microns"', (0.003, 0.002)),
        (".nrrd", 'space units: "cm" "cm"', (30, 20)),
        (".nrrd", 'space units: "mm" "mm"', (3, 2)),
        (".nrrd", 'space units: "pixel" "pixel"', None),
        (".nrrd", 'space units: "mm" "cm"', None),
        (".mha", "DistanceUnits = um", (0.003, 0.002)),
    ],
)
def test_a_headers_unit_is_heeded(tmp_path, suffix, line, spacing):
    path = write(tmp_path / f"a{suffix}", PIXELS, (2, 3))
    field = b"\nencoding" if suffix == ".nrrd" else b"\nDimSize"
    path.write_bytes(path.read_bytes().replace(field, b"\n" + line.encode() + field, 1))
    assert read_image(path).spacing == pytest.approx(spacing)


def test_a_zipped_nifti_is_not_mistaken_for_its_namesake(tmp_path):
    write(tmp_path / "a.nii", -PIXELS)
    assert np.array_equal(read_image(write(tmp_path / "a.nii.gz", PIXELS)).pixels, PIXELS)


@pytest.mark.parametrize("suffix", [".mha", ".nrrd", ".nii", ".nii.gz"])
@pytest.mark.parametrize("compress", [False, True])
def test_a_cut_file_is_an_error(tmp_path, suffix, compress):
    path = write(tmp_path / f"a{suffix}", PIXELS, compress=compress)
    for length in (path.stat().st_size - 40, 1000, 100):
        os.truncate(path, length)
        refused(read_image, path, "cut short")


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize(("size", "cause"), [(b"30000 30000", "over the limit"), (b"44 600", "cut short")])
def test_a_header_that_overstates_the_size(tmp_path, compress, size, cause):
    for suffix in (".mha", ".nrrd"):
        path = write(tmp_path / f"a{suffix}", PIXELS, compress=compress)
        path.write_bytes(path.read_bytes().replace(b"44 60", size, 1))
        refused(read_image, path, cause)
