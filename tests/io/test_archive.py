import tracemalloc
import zipfile
from io import BytesIO

import cv2
import numpy as np
import pytest
import SimpleITK as sitk
from format_samples import grey8, refused, write_dicom, write_png
from hypothesis import given
from hypothesis import strategies as st

from shapevote import ShapevoteError, read_image
from shapevote.io import archive
from shapevote.io.dicom_header import read_header


def zipped(files, method=zipfile.ZIP_DEFLATED, comment=b""):
    data = BytesIO()
    with zipfile.ZipFile(data, "w", method) as packed:
        packed.comment = comment
        for name, content in files.items():
            with packed.open(name, "w", force_zip64=True) as member:
                member.write(content)
    return data.getvalue()


def content(path):
    with archive.open_file(path) as file:
        return file.read()


@given(
    st.dictionaries(
        st.from_regex(r"([a-cé手 ]{1,4}/){0,2}[a-c]{1,3}\.x", fullmatch=True), st.binary(), max_size=5
    ),
    st.sampled_from([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED]),
    st.booleans(),
)
def test_members_are_those_that_zipfile_wrote(tmp_path_factory, files, method, zip64):
    path = tmp_path_factory.mktemp("zips") / "a.ZIP"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 3 if zip64 else zipfile.ZIP64_LIMIT)
        path.write_bytes(b"launcher" + zipped(files | {"folder/": b""}, method, b"a comment"))
    assert {each.name: content(path / each.name) for each in archive.members(path)} == files


@pytest.mark.parametrize("place", ["a.zip", "stored.zip", "Jürgen 手"])
def test_every_kind_of_image_is_read_from_an_archive_or_a_folder_of_any_name(tmp_path, place):
    folder = tmp_path / "files"
    write_dicom(folder / "a.dcm", PatientID="7")
    for suffix in ("png", "tif"):
        cv2.imwrite(str(folder / f"a.{suffix}"), grey8())
    for suffix in ("mha", "mhd", "nrrd", "nii.gz"):
        sitk.WriteImage(sitk.GetImageFromArray(grey8()), str(folder / f"a.{suffix}"))
    names = [path.name for path in folder.iterdir()]
    if place.endswith(".zip"):
        method = zipfile.ZIP_DEFLATED if place == "a.zip" else zipfile.ZIP_STORED
        (tmp_path / place).write_bytes(zipped({name: (folder / name).read_bytes() for name in names}, method))
    else:
        folder.rename(tmp_path / place)
    for name in set(names) - {"a.raw"}:
        assert np.array_equal(read_image(tmp_path / place / name).pixels, grey8()), name
    assert read_header(tmp_path / place / "a.dcm").PatientID == "7"


def test_limits_on_nesting_and_size(tmp_path, monkeypatch):
    inner = zipped({"a.png": write_png(tmp_path / "a.png").read_bytes()})
    (tmp_path / "a.zip").write_bytes(
        zipped({"b.zip": inner, "c.zip": zipped({"d.zip": inner})}, zipfile.ZIP_STORED)
    )
    assert np.array_equal(read_image(tmp_path / "a.zip/b.zip/a.png").pixels, grey8())
    refused(read_image, tmp_path / "a.zip/c.zip/d.zip/a.png", "limit of 2 zip archives")
    refused(read_image, tmp_path / "a.zip/absent.png", "is not in its zip archive")
    (tmp_path / "large.zip").write_bytes(zipped({"a.png": bytes(2_000_000)}))
    monkeypatch.setattr(archive, "MAX_MEMBER_MB", 1)
    refused(read_image, tmp_path / "large.zip/a.png", "limit of 1 MB")


def test_no_name_leads_out_of_the_archive(tmp_path):
    (tmp_path / "a.zip").write_bytes(zipped({"../../a": b"1", "/b": b"2", "c\\d": b"3"}))
    assert [each.name for each in archive.members(tmp_path / "a.zip")] == ["a", "b", "c/d"]


def test_damage_anywhere_gives_the_image_or_one_line(tmp_path):
    data = zipped({"a.dcm": write_dicom(tmp_path / "a.dcm").read_bytes()}, zipfile.ZIP_STORED)
    errors = 0
    for number, position in enumerate([*range(0, len(data), 97), *range(len(data) - 80, len(data))]):
        path = tmp_path / f"{number}.zip"
        path.write_bytes(data[:position] + bytes([data[position] ^ 0x55]) + data[position + 1 :])
        try:
            assert np.array_equal(read_image(path / "a.dcm").pixels, grey8())
        except ShapevoteError:
            errors += 1
    assert errors > 40


def test_an_archive_costs_a_few_bytes_for_each_member(tmp_path):
    (tmp_path / "a.zip").write_bytes(zipped({f"{n}.dcm": b"x" for n in range(5000)}, zipfile.ZIP_STORED))
    tracemalloc.start()
    assert content(tmp_path / "a.zip/4999.dcm") == b"x"
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 5000 * 30
