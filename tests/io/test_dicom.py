import shutil
import subprocess
import sys
import tracemalloc
import zlib

import cv2
import numpy as np
import pydicom
import pytest
from dicom_variants import make_variants
from format_samples import grey8, refused, texture, write_dicom
from pydicom import encaps, uid

from shapevote import ShapevoteError
from shapevote.core.image import as_image, at_detector
from shapevote.io import dicom_header
from shapevote.io.image import NotAnImage, describe_image, read_frames, read_image

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

COMPRESSED = (
    "rle jpeg_baseline jpeg_12bit jpeg_lossless_p14 jpeg_lossless_sv1 jpegls j2k_lossless j2k_lossy htj2k"
)


@pytest.fixture(scope="module")
def variants(tmp_path_factory):
    folder = tmp_path_factory.mktemp("variants")
    return folder, make_variants(texture(), (0.3, 0.2), folder)["files"]


def test_every_variant_reads_as_the_plain_picture(variants):
    folder, manifest = variants
    reference = np.load(folder / "reference.npy")
    assert len(manifest) == 70
    for name, expected in manifest.items():
        frames = list(read_frames(folder / name))
        image = frames[0][1]
        wanted = reference[::2] if "second row" in expected["note"] else reference
        likeness = np.corrcoef(image.pixels[:, :44].ravel(), wanted.ravel())[0, 1]
        assert likeness > (0.999 if expected["lossy"] else 0.9999), name
        assert image.spacing == (expected["spacing"] and tuple(expected["spacing"])), name
        assert (image.spacing_source, len(frames)) == (expected["spacing_source"], expected["frames"]), name


def test_stored_values_keep_their_type_and_the_window_follows_them(variants):
    folder, _ = variants
    reference = np.load(folder / "reference.npy")
    for name in ("base", "mono1", "mono1_rescale", "rescale_negative", "bits12_junk", "ts_big_endian"):
        pixels = read_image(folder / f"{name}.dcm").pixels
        assert pixels.dtype == np.uint16 and np.array_equal(pixels, reference), name
    assert read_image(folder / "mono1_window.dcm").window == (2095, 4095)
    assert read_image(folder / "padding.dcm").pixels[:, 44:].max() == 0


def test_window_is_in_rescaled_units(tmp_path):
    tags = {"RescaleSlope": 2, "RescaleIntercept": -100, "WindowCenter": 100, "WindowWidth": 200}
    assert read_image(write_dicom(tmp_path / "a", **tags)).window == (50, 150)


def test_frames_are_named_and_differ(variants):
    frames = dict(read_frames(variants[0] / "multiframe.dcm"))
    assert {name: image.pixels.max() for name, image in frames.items()} == {
        "#0": 4095,
        "#1": 2047,
        "#2": 1023,
    }
    refused(lambda path: read_image(path, frame=3), variants[0] / "multiframe.dcm", "no frame 3")


@pytest.mark.parametrize("fragments", [1, 2])
def test_compressed_frames_without_an_offset_table(variants, tmp_path, fragments):
    import imagecodecs

    image = pydicom.dcmread(variants[0] / "ts_jpeg_lossless_sv1.dcm")
    frames = [grey8().astype(np.uint16) * gain for gain in (1, 2, 3)]
    streams = [imagecodecs.jpeg8_encode(each, lossless=True, bitspersample=12) for each in frames]
    image.NumberOfFrames, image.PixelData = 3, encaps.encapsulate(streams, fragments, has_bot=False)
    image.save_as(tmp_path / "a.dcm")
    assert np.array_equal([each.pixels for _, each in read_frames(tmp_path / "a.dcm")], frames)


def test_colour_is_weighted_as_rgb(tmp_path):
    red = np.zeros((4, 6, 3), np.uint8)
    red[..., 0] = 255
    assert read_image(write_dicom(tmp_path / "a", red, "RGB")).pixels[0, 0] == 76


def test_given_spacing_serves_only_a_file_without_its_own(variants):
    folder, _ = variants
    assert read_image(folder / "base.dcm", 1.0).spacing == (0.3, 0.2)
    assert read_image(folder / "spacing_dx_aspect_only.dcm").pixel_aspect == 3
    given = read_image(folder / "spacing_dx_aspect_only.dcm", 0.5)
    assert (given.spacing, given.spacing_source) == ((1.5, 0.5), "given")


HOLOGIC = {"ImageComments": "<Scan><PixelXSizeMM>0.5</PixelXSizeMM><PixelYSizeMM>0.9</PixelYSizeMM></Scan>"}


@pytest.mark.parametrize(
    ("tags", "spacing"),
    [
        ({"Manufacturer": "HOLOGIC", **HOLOGIC}, (0.9, 0.5)),
        ({"Manufacturer": "HOLOGIC", "PixelSpacing": [0.1, 0.2], **HOLOGIC}, (0.1, 0.2)),
        ({"Manufacturer": "Other", **HOLOGIC}, None),
        ({"ManufacturerModelName": "Lunar iDXA", "ExposedArea": [11, 30]}, (0.5, 0.25)),
        ({"Manufacturer": "GE Healthcare", "ExposedArea": [11, 30]}, None),
        ({"PixelSpacing": [0, 0], "ImagerPixelSpacing": [0.1, 0.2]}, (0.1, 0.2)),
    ],
)
def test_spacing_rules(tmp_path, tags, spacing):
    assert read_image(write_dicom(tmp_path / "a", **tags)).spacing == spacing


def test_spacing_in_functional_groups_and_with_decimal_commas(tmp_path):
    measures, group = pydicom.Dataset(), pydicom.Dataset()
    measures.PixelSpacing, group.PixelMeasuresSequence = [0.4, 0.3], [measures]
    assert read_image(write_dicom(tmp_path / "a", SharedFunctionalGroupsSequence=[group])).spacing == (
        0.4,
        0.3,
    )
    path = write_dicom(tmp_path / "b", PixelSpacing=[0.4, 0.3])
    path.write_bytes(path.read_bytes().replace(b"0.4\\0.3", b"0,4\\0,3"))
    assert read_image(path).spacing == (0.4, 0.3)


def test_real_files(shared_data):
    images = {path.stem: read_image(path) for path in (shared_data / "dicom").iterdir()}
    for name in ("dxa-ap-spine", "dxa-femur", "dxa-lateral-spine"):
        assert images[name].spacing == pytest.approx((0.25, 0.25), abs=0.003)
    chest = images["cr-chest-j2k"]
    assert chest.spacing is None
    mediastinum, lung = chest.pixels[900:1100, 880:960], chest.pixels[700:900, 450:550]
    assert mediastinum.mean() > lung.mean()
    assert images["cr-chest-no-header"].pixels.shape == (440, 440)


def test_description_holds_nothing_about_the_patient(tmp_path):
    found = describe_image(write_dicom(tmp_path / "a", PatientID="secret", PixelSpacing=[0.4, 0.2]))
    assert "secret" not in str(found)
    assert (found["rows"], found["columns"], found["frames"], found["row_spacing_mm"]) == (60, 44, 1, 0.4)


@pytest.mark.parametrize("name", ["explicit", "implicit", "deflated", *COMPRESSED.split()])
def test_a_file_cut_anywhere_is_an_error_and_not_skipped(variants, tmp_path, name):
    data, path = (variants[0] / f"ts_{name}.dcm").read_bytes(), tmp_path / "cut.dcm"
    for length in [*range(0, 900, 29), *range(900, len(data) - 10, 499), len(data) - 10]:
        path.write_bytes(data[: min(length, len(data) - 10)])
        assert not isinstance(refused(read_image, path), NotAnImage), length


@pytest.mark.parametrize("name", COMPRESSED.split())
@pytest.mark.parametrize("ending", [b"", b"\xff\xd9", bytes(4000)], ids=["open", "closed", "zeros"])
def test_a_cut_stream_in_a_whole_file_is_an_error(variants, tmp_path, name, ending):
    if name == "rle" and len(ending) > 2:
        ending = b"\x80" * 4000  # zeros are valid RLE; these are its filler
    image = pydicom.dcmread(variants[0] / f"ts_{name}.dcm")
    stream = encaps.get_frame(image.PixelData, 0)
    image.PixelData = encaps.encapsulate([stream[: len(stream) * 2 // 3] + ending])
    image.save_as(tmp_path / "a.dcm")
    refused(read_image, tmp_path / "a.dcm", "cut short")


@pytest.mark.parametrize("name", ["explicit", "rle", "jpeg_12bit", "j2k_lossless"])
@pytest.mark.parametrize(
    "tags", [{"Rows": 65535}, {"Rows": 0}, {"Rows": 14000, "Columns": 14000}, {"NumberOfFrames": 9000}]
)
def test_absurd_sizes_are_refused_without_allocating(variants, tmp_path, name, tags):
    image = pydicom.dcmread(variants[0] / f"ts_{name}.dcm")
    image.update(tags)
    image.save_as(tmp_path / "a.dcm")
    tracemalloc.start()
    try:
        refused(read_image, tmp_path / "a.dcm")
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


def test_a_file_that_inflates_too_far_is_refused(variants, tmp_path, monkeypatch):
    monkeypatch.setattr(dicom_header, "MAX_INFLATED_MB", 1)
    data = (variants[0] / "ts_deflated.dcm").read_bytes()
    meta_end = 144 + int.from_bytes(data[140:144], "little")
    (tmp_path / "a.dcm").write_bytes(data[:meta_end] + zlib.compress(bytes(2_000_000), wbits=-15))
    refused(read_image, tmp_path / "a.dcm", "over the limit of 1 MB")


def test_damage_anywhere_gives_an_image_or_one_line(variants, tmp_path):
    rng, path, errors = np.random.default_rng(0), tmp_path / "a.dcm", 0
    for name in ("mono1_window", "ts_implicit", "ts_rle", "sc_palette"):
        data = np.fromfile(variants[0] / f"{name}.dcm", np.uint8)
        for _ in range(50):
            damaged = data.copy()
            damaged[rng.integers(132, 900, 2)] = rng.integers(0, 256, 2)
            damaged.tofile(path)
            try:
                assert read_image(path).pixels.ndim == 2
            except ShapevoteError as error:
                errors += 1
                assert str(error).startswith(str(path)) and "Variant" not in str(error)
    assert errors > 20


def test_an_rle_segment_that_overruns_its_frame(variants, tmp_path):
    image = pydicom.dcmread(variants[0] / "ts_rle.dcm")
    stream = encaps.get_frame(image.PixelData, 0)
    image.PixelData = encaps.encapsulate([stream[:-300] + b"\x81\x07" * 99 + b"\x7f" * 999])
    image.save_as(tmp_path / "a.dcm")
    refused(read_image, tmp_path / "a.dcm", "damaged")


def test_a_report_holds_no_image(tmp_path):
    report = pydicom.Dataset()
    report.SOPClassUID, report.SOPInstanceUID, report.Modality = uid.BasicTextSRStorage, "1.2.3", "SR"
    report.save_as(tmp_path / "a.dcm", implicit_vr=True, enforce_file_format=True)
    assert isinstance(refused(read_image, tmp_path / "a.dcm", "Basic Text SR"), NotAnImage)


def test_header_alone(variants):
    folder, _ = variants
    for name in ("base.dcm", "no_preamble_no_meta.dcm", "ts_deflated.dcm"):
        header = dicom_header.read_header(folder / name)
        assert header.Modality == "DX" and "PixelData" not in header
    assert dicom_header.read_header(folder / "manifest.json") is None


@pytest.mark.skipif(not shutil.which("dcm2pnm"), reason="needs DCMTK")
@pytest.mark.parametrize("name", ["high-bit-15", "modality-lut-signed"])
def test_pixels_are_those_that_dcmtk_shows(inputs, tmp_path, name):
    path = inputs / "dicom-read" / f"{name}.dcm"
    subprocess.run(["dcm2pnm", "+Wm", path, tmp_path / "a.pgm"], check=True)
    shown = cv2.imread(str(tmp_path / "a.pgm"), 0)
    assert np.corrcoef(read_image(path).pixels.ravel(), shown.ravel())[0, 1] > 0.9999


def test_a_false_high_bit_costs_no_depth(tmp_path):
    pixels = grey8().astype(np.uint16) * 16 + 3
    assert np.array_equal(read_image(write_dicom(tmp_path / "a", pixels, BitsStored=12)).pixels, pixels)


@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
def test_a_raw_image_is_inverted_once_by_its_sign(inputs, tmp_path, photometric):
    raw = pydicom.dcmread(inputs / "dicom-read" / "raw-sign-plus.dcm")
    raw.PhotometricInterpretation = photometric
    assert np.array_equal(read_image(raw).pixels, read_image(inputs / "dicom-read" / "calibrated.dcm").pixels)


@pytest.mark.parametrize(
    ("name", "digest"),
    [("high-bit-15", 2869507565), ("modality-lut-signed", 3809558567), ("raw-sign-plus", 1318758286)],
)
def test_labels_keep_the_key_that_release_0_1_0_gave_them(inputs, name, digest):
    image = read_image(inputs / "dicom-read" / f"{name}.dcm")
    assert zlib.crc32(image.key_pixels.tobytes()) == digest != zlib.crc32(image.pixels.tobytes())


def test_magnification_is_taken_out_of_uncalibrated_spacing_only(inputs):
    images = [read_image(inputs / "dicom-read" / f"{name}.dcm") for name in ("uncalibrated", "calibrated")]
    assert [each.spacing for each in images] == [pytest.approx((0.125, 0.125))] * 2
    assert [each.spacing_source for each in images] == [
        "ImagerPixelSpacing / magnification 1.2",
        "PixelSpacing",
    ]


@pytest.mark.parametrize(
    ("factor", "stated", "spacing", "is_at_detector"),
    [
        (1.1, None, 0.2, False),
        (1.1, 0.21, 0.21, False),
        (None, 0.22, 0.22, True),
        (0, None, 0.22, True),
        (110, None, 0.22, True),
    ],
)
def test_spacing_at_the_detector(tmp_path, factor, stated, spacing, is_at_detector):
    tags = {"EstimatedRadiographicMagnificationFactor": factor, "PixelSpacing": stated and [stated] * 2}
    image = read_image(write_dicom(tmp_path / "a", ImagerPixelSpacing=[0.22, 0.22], **tags))
    assert (image.spacing[0], at_detector(image.spacing_source)) == (pytest.approx(spacing), is_at_detector)


def test_each_frame_has_its_own_spacing(inputs):
    frames = read_frames(inputs / "dicom-read" / "perframe-spacing.dcm")
    assert [image.spacing[0] for _, image in frames] == [0.3, 0.3, 0.15]


def test_a_data_set_is_read_as_its_file_is(variants):
    folder, manifest = variants
    for name in manifest:
        dataset, file = pydicom.dcmread(folder / name, force=True), read_image(folder / name)
        image = as_image(dataset)
        assert np.array_equal(image.pixels, file.pixels) and image.spacing == file.spacing, name
        assert dataset == pydicom.dcmread(folder / name, force=True)
    with pytest.raises(ShapevoteError, match="no pixel data"):
        read_image(pydicom.dcmread(folder / "base.dcm", stop_before_pixels=True))
    with pytest.raises(ShapevoteError, match="not int"):
        read_image(3)


def test_readers_change_no_setting_of_the_host():
    program = """
import os, warnings, cv2, highdicom, PIL.Image, SimpleITK
def settings(): return list(warnings.filters), dict(os.environ), cv2.utils.logging.getLogLevel()
before = settings()
import shapevote.io.dicom_export, shapevote.io.photo, shapevote.io.volume, shapevote.video.sources
assert settings() == before
"""
    subprocess.run([sys.executable, "-c", program], check=True)
