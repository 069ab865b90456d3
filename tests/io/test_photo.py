import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
import tifffile
from format_samples import grey8, refused, texture, write_png

from shapevote.io.image import NotAnImage, open_image, read_frames, read_image

# pytest undoes the filter with which the reader keeps these quiet.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

DEEP = np.rint(texture() * 65535).astype(np.uint16)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("pixels", [grey8(), DEEP, np.dstack([DEEP] * 3), np.dstack([grey8()] * 4)])
def test_full_depth_under_any_name(tmp_path, suffix, pixels):
    path = tmp_path / "fïlm 手"
    path.write_bytes(cv2.imencode(suffix, pixels)[1].tobytes())
    image = read_image(path)
    assert image.spacing is None and image.pixels.dtype == pixels.dtype
    if pixels.shape[-1] != 4 or suffix == ".png":  # TIFF multiplies by alpha
        assert np.array_equal(image.pixels, np.atleast_3d(pixels)[..., 0])


def test_tiff_kinds(tmp_path):
    path = tmp_path / "a.tif"
    for pixels, options, expected in [
        (texture(), {}, texture().astype(np.float32)),
        (DEEP, {"bigtiff": True}, DEEP),
        (DEEP, {"byteorder": ">", "compression": "zlib"}, DEEP),
        (DEEP, {"photometric": "miniswhite"}, ~DEEP),
        (grey8(), {"photometric": "miniswhite"}, ~grey8()),
    ]:
        tifffile.imwrite(path, pixels, **options)
        assert np.array_equal(read_image(path).pixels, expected), options
    tifffile.imwrite(path, np.stack([DEEP] * 3), photometric="rgb", planarconfig="separate")
    refused(read_image, path, "separate planes")


def test_tiff_pages_are_frames_but_thumbnails_are_not(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(DEEP)
        file.write(DEEP[::4, ::4], subfiletype=1)
        file.write(DEEP // 2)
    frames = dict(read_frames(tmp_path / "a.tif"))
    assert list(frames) == ["#0", "#1"] and np.array_equal(frames["#1"].pixels, DEEP // 2)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_upright_as_viewers_show_it(tmp_path, suffix, orientation):
    path, exif = tmp_path / f"a{suffix}", PIL.Image.Exif()
    exif[274] = orientation
    stored = PIL.Image.fromarray(grey8())
    stored.save(path, exif=exif, quality=98) if suffix == ".jpg" else stored.save(path, exif=exif)
    stored.info["exif"] = exif.tobytes()
    shown = np.asarray(PIL.ImageOps.exif_transpose(stored))
    assert (open_image(path).rows, open_image(path).columns) == shown.shape
    assert np.abs(read_image(path).pixels.astype(int) - shown).max() <= 4


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".jp2", ".bmp", ".webp", ".pgm"])
def test_a_cut_file_is_an_error(tmp_path, suffix):
    data, path = cv2.imencode(suffix, grey8())[1].tobytes(), tmp_path / f"a{suffix}"
    path.write_bytes(data)
    assert read_image(path).pixels.shape == (60, 44)
    for length in range(0, len(data) - 8, len(data) // 23):
        path.write_bytes(data[:length])
        assert not isinstance(refused(read_image, path), NotAnImage)


@pytest.mark.parametrize(
    ("suffix", "options"),
    [(".jpg", []), (".jpg", [cv2.IMWRITE_JPEG_PROGRESSIVE, 1]), (".png", []), (".jp2", [])],
)
def test_a_cut_file_that_was_closed_or_padded_is_an_error(tmp_path, suffix, options):
    data, path = cv2.imencode(suffix, grey8(200, 150), options)[1].tobytes(), tmp_path / f"a{suffix}"
    kept = data[: len(data) * 9 // 10]
    for damaged in (kept + data[-12 if suffix == ".png" else -2 :], kept.ljust(len(data), b"\0")):
        path.write_bytes(damaged)
        refused(read_image, path, "cut short")


@pytest.mark.parametrize(
    "options", [[], [cv2.IMWRITE_JPEG_PROGRESSIVE, 1], [cv2.IMWRITE_JPEG_RST_INTERVAL, 1]]
)
def test_a_whole_jpeg_may_be_mid_grey_and_have_a_trailer(tmp_path, options):
    data = cv2.imencode(".jpg", np.full((40, 30), 128, np.uint8), options)[1].tobytes()
    (tmp_path / "a.jpg").write_bytes(data + b"a phone's video" * 100)
    assert (read_image(tmp_path / "a.jpg").pixels == 128).all()


@pytest.mark.parametrize(("side", "cause"), [(60_000, "over the limit"), (14_000, "cut short")])
def test_a_header_that_overstates_the_size(tmp_path, side, cause):
    path = write_png(tmp_path / "a.png")
    data = path.read_bytes()
    chunk = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    path.write_bytes(data[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + data[33:])
    refused(read_image, path, cause)


def test_files_that_are_no_images(tmp_path):
    for name, content in {
        "a.pdf": b"%PDF-1.4",
        "Thumbs.db": b"\xd0\xcf\x11\xe0",
        "._a.jpg": b"\0\5\x16\7",
    }.items():
        (tmp_path / name).write_bytes(content)
        assert isinstance(refused(read_image, tmp_path / name), NotAnImage)
    (tmp_path / "empty").touch()
    refused(read_image, tmp_path / "empty", "is empty")
    refused(read_image, tmp_path / "absent.png", "cannot be read")
    refused(read_image, tmp_path, "folder")
    refused(lambda path: read_image(path, -1.0), write_png(tmp_path / "a.png"), "above zero")


def test_a_photo_needs_no_heavy_library(tmp_path):
    code = "import sys, shapevote; shapevote.read_image(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, write_png(tmp_path / "a.png")], text=True)
    assert not {"pydicom", "SimpleITK", "numba", "scipy"} & set(loaded.split())
