"""Points and measurements as a TID 1500 measurement report (PS3.16)."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from highdicom import sr
from highdicom.coding_schemes import CodingSchemeIdentificationItem
from pydicom import Dataset
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid

from shapevote import __version__
from shapevote.io.dicom_finding import CAUTION, MAKER, Finding, long_string, new_instance

_SERIES_NUMBER = 9001
_SCHEME = "99SHAPEVOTE"
_DEVICE_UID = "2.25.176218346410937725104912847561930284517"
_UNITS = {
    "mm": Code("mm", "UCUM", "millimeter"),
    "px": Code("{pixels}", "UCUM", "pixels"),
    "mm2": Code("mm2", "UCUM", "square millimeter"),
    "px2": Code("{pixels}", "UCUM", "pixels"),
    "deg": Code("deg", "UCUM", "degree"),
    "ratio": Code("{ratio}", "UCUM", "ratio"),
}
_NO_UNITS = Code("1", "UCUM", "no units")
_DEVICE = sr.CodedConcept("121007", "DCM", "Device")
_IMAGING_PROCEDURE = Code("363679005", "SCT", "Imaging procedure")


def build_report(image: Dataset, findings: Sequence[Finding]) -> Dataset:
    """Each finding has one group for its status and measurements, then one for each of its points."""
    device = sr.DeviceObserverIdentifyingAttributes(uid=_DEVICE_UID, name=f"{MAKER} {__version__}")
    content = sr.MeasurementReport(
        observation_context=sr.ObservationContext(
            observer_device_context=sr.ObserverContext(_DEVICE, device)
        ),
        procedure_reported=_IMAGING_PROCEDURE,
        imaging_measurements=[_point_group(image, findings[0])],
    )
    report = sr.ComprehensiveSR(
        evidence=[image],
        content=content,
        is_complete=True,
        coding_schemes=[CodingSchemeIdentificationItem(_SCHEME, name="Names from a shapevote recipe")],
        **new_instance(_SERIES_NUMBER, CAUTION),
    )
    # highdicom copies and searches its content several times over, so it is given only a stand-in group.
    groups = [group for finding in findings for group in _groups(image, finding)]
    report.ContentSequence[-1].add_new("ContentSequence", "SQ", groups)
    return report


def _groups(image: Dataset, finding: Finding) -> Iterator[Dataset]:
    def label(name: str) -> str:
        return f"{finding.object} {name}".strip()

    yield from sr.MeasurementsAndQualitativeEvaluations(
        tracking_identifier=sr.TrackingIdentifier(uid=generate_uid(None), identifier=label("measurements")),
        source_images=[sr.SourceImageForMeasurementGroup(*_reference(image, finding))],
        qualitative_evaluations=[sr.QualitativeEvaluation(_code("status"), _code(finding.status))],
        measurements=[
            sr.Measurement(_code(each.name), float(f"{each.value:.8g}"), _UNITS.get(each.unit, _NO_UNITS))
            for each in finding.measurements
            if math.isfinite(each.value)
        ],
    )
    # A region may be a POINT but not a MULTIPOINT, hence a group for each. They differ in three values.
    (pattern,) = _point_group(image, finding)
    identifier, uid, region = pattern.ContentSequence
    for name, point in zip(finding.names, finding.dicom_points(image), strict=True):
        if not np.isnan(point[0]):
            items = [
                _altered(identifier, "TextValue", label(name)),
                _altered(uid, "UID", generate_uid(None)),
                _altered(region, "GraphicData", point.tolist()),
            ]
            yield _altered(pattern, "ContentSequence", items)


def _point_group(image: Dataset, finding: Finding) -> Any:
    source = sr.SourceImageForRegion(*_reference(image, finding))
    return sr.PlanarROIMeasurementsAndQualitativeEvaluations(
        tracking_identifier=sr.TrackingIdentifier(uid=_DEVICE_UID, identifier="point"),
        referenced_region=sr.ImageRegion("POINT", np.zeros((1, 2)), source),
    )


def _reference(image: Dataset, finding: Finding) -> tuple[str, str, list[int] | None]:
    frame = finding.frame_number(image)
    return image.SOPClassUID, image.SOPInstanceUID, [frame] if frame else None


def _altered(item: Dataset, keyword: str, value: Any) -> Dataset:
    """A copy that shares all its other elements."""
    copy = Dataset(dict(item.items()))
    copy.add_new(keyword, item[keyword].VR, value)
    return copy


def _code(name: str) -> Code:
    """A private code. Its value has 16 characters at most, so a longer name ends in a hash."""
    value = long_string(name)
    if len(value) > 16 or not value.isascii():
        value = (
            f"{value.encode('ascii', 'ignore').decode()[:9]}~{hashlib.sha256(name.encode()).hexdigest()[:6]}"
        )
    return Code(value, _SCHEME, long_string(name))
