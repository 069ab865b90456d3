"""Where ImageJ, Slicer and BoneFinder put a point, we put it too."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from format_samples import grey8, write_dicom

from shapevote import read_image
from shapevote.io.landmarks import Landmarks, read_landmarks, write_landmarks

IMAGEJ = Path("/usr/share/java/ij.jar")
MEASURE_EACH = """
folder = getArgument(); names = getFileList(folder);
for (i = 0; i < names.length; i++) {
    open(folder + names[i]); makePoint(41, 30); run("Clear Results"); run("Measure");
    saveAs("Results", folder + names[i] + ".csv"); close();
}
"""


@pytest.mark.parametrize(
    "name",
    [
        *("imagej/plain.csv", "imagej/film.csv", "imagej/scan300dpi.csv", "slicer/photo.fcsv"),
        *(f"slicer/{name}.dcm.mrk.json" for name in ("cr-pixel", "rf-both")),
        *(f"bonefinder/{name}.pts" for name in ("hologic-discovery", "lunar-prodigy", "nonsquare")),
        *(f"bonefinder/{name}.pts" for name in ("scanned-film", "zero-then-imager")),
    ],
)
def test_their_files_are_read_and_written(inputs, tmp_path, name):
    (found,) = read_landmarks(inputs / name, pts_convention="bonefinder")
    np.testing.assert_allclose(found.points[0], (40, 30), atol=0.15 if "dpi" in name else 1e-6)
    if name.endswith(".pts"):
        image = (inputs / name).with_suffix(".dcm")
        write_landmarks(tmp_path / "a.pts", [found], image=image, pts_convention="bonefinder")
        ours, theirs = (
            np.loadtxt(each, skiprows=3, max_rows=1) for each in (tmp_path / "a.pts", inputs / name)
        )
        np.testing.assert_allclose(ours, theirs)


def test_slicer_gets_positions_in_the_space_that_itk_gives_the_image(inputs, tmp_path):
    def written(name, point):
        image, path = inputs / "slicer" / name, tmp_path / f"{name}.mrk.json"
        write_landmarks(path, [Landmarks(name, [point])], image=image)
        np.testing.assert_allclose(read_landmarks(path, image)[0].points, [point])
        return json.loads(path.read_text())["markups"][0]["controlPoints"][0]["position"]

    assert written("sc-dx-both.dcm", (40, 30)) == [5, 3.75, 0]
    assert read_image(inputs / "slicer" / "phone.jpg").pixels[50, 49] > 200
    assert written("phone.jpg", (49, 50)) == [50, 10, 0]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_point_on_a_stored_photo_stays_on_its_spot_when_that_is_turned(tmp_path, orientation):
    pixels, exif = np.zeros((30, 50), np.uint8), PIL.Image.Exif()
    pixels[7, 41], exif[274] = 255, orientation
    PIL.Image.fromarray(pixels).save(tmp_path / "a.png", exif=exif)
    (tmp_path / "a.csv").write_text(" ,X,Y\n1,41,7\n")
    ((x, y),) = read_landmarks(tmp_path / "a.csv")[0].points.astype(int)
    assert read_image(tmp_path / "a.png").pixels[y, x] == 255


@pytest.mark.parametrize("name", ["missing.pts", "whole.pts"])
def test_our_pts_suits_readers_that_go_by_line_numbers(inputs, tmp_path, name):
    (found,) = read_landmarks(inputs / "pts" / name)
    write_landmarks(tmp_path / name, [found])
    lines = (tmp_path / name).read_text().splitlines()
    assert lines[1:3] == [f"n_points: {len(found.points)}", "{"] and "nan" not in "".join(lines)
    np.testing.assert_array_equal(read_landmarks(tmp_path / name)[0].points, found.points)


@pytest.mark.skipif(
    not (IMAGEJ.exists() and shutil.which("xvfb-run")), reason="needs Debian's imagej and xvfb"
)
def test_imagej_itself(tmp_path):
    import tifffile

    folder, pixels = tmp_path / "films", grey8(60, 80)
    write_dicom(folder / "both.dcm", pixels, PixelSpacing=[0.2, 0.1], ImagerPixelSpacing=[0.3, 0.4])
    write_dicom(
        folder / "magnified.dcm",
        pixels,
        ImagerPixelSpacing=[0.3, 0.4],
        EstimatedRadiographicMagnificationFactor=1.2,
    )
    write_dicom(folder / "scanned.dcm", pixels, NominalScannedPixelSpacing=[0.3, 0.4])
    PIL.Image.fromarray(pixels).save(folder / "dpi.png", dpi=(300, 300))
    tifffile.imwrite(
        folder / "own.tif", pixels, imagej=True, resolution=(5, 4), metadata={"unit": "um", "xorigin": 3}
    )
    for resolution, unit in [(72, 2), (96, 2), (50, 1), (50, 3), (50_000, 3)]:
        tifffile.imwrite(
            folder / f"{resolution}-{unit}.tif", pixels, resolution=(resolution,) * 2, resolutionunit=unit
        )
    (tmp_path / "measure.ijm").write_text(MEASURE_EACH)
    java = ["xvfb-run", "-a", "java", f"-Duser.home={tmp_path}", "-jar", IMAGEJ, "-port0"]
    subprocess.run([*java, "-batch", tmp_path / "measure.ijm", f"{folder}/"], check=True, timeout=120)
    found = {path.name: read_landmarks(path)[0].points[0].round(1).tolist() for path in folder.glob("*.csv")}
    assert list(found.values()) == [[41, 30]] * 10, found
