import pytest
from pydicom import Dataset, FileMetaDataset

from shapevote.batch.filters import mismatch, parse_filters


@pytest.mark.parametrize(
    ("texts", "passes"),
    [
        (["Modality=CR"], True),
        ([" modality = dx, cr "], True),
        (["Modality=DX", "Modality=CR"], True),
        (["Modality=C"], False),
        (["Modality=CR", "ProtocolName=LVA"], False),
        (["ProtocolName=*spine*"], True),
        (["ProtocolName=AP Spine, L1-L4 [fast]"], True),
        (["ViewPosition=AP"], False),
        (["ViewPosition="], True),
        (["ImageType=PRIMARY"], True),
        (["ImageType=ORIGINAL\\PRIMARY"], True),
        (["Rows=512"], True),
        (["TransferSyntaxUID=1.2.840.10008.1.2"], True),
    ],
)
def test_what_passes(texts, passes):
    header = Dataset()
    header.file_meta = FileMetaDataset()
    header.file_meta.TransferSyntaxUID = "1.2.840.10008.1.2"
    header.Modality, header.ProtocolName, header.Rows = "CR", "AP Spine, L1-L4 [fast]", 512
    header.ImageType = ["ORIGINAL", "PRIMARY"]
    assert (mismatch(header, parse_filters(texts)) is None) == passes


def test_order_and_case_are_not_other_settings():
    assert parse_filters(["Rows=5", "Modality=CR"]) == parse_filters(["modality=cr", "Rows=5"])
