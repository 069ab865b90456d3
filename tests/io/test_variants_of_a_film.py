"""One hand film, stored in every way, must give the same points."""

from dicom_variants import shifts_from_the_plain_file


def test_every_variant_gives_the_plain_files_points(shared_data, tmp_path):
    shifts = shifts_from_the_plain_file(min((shared_data / "hand" / "test").glob("*.jpg")), tmp_path)
    assert len(shifts) == 70
    assert {name: shift for name, shift in shifts.items() if not shift <= 1.5} == {}
