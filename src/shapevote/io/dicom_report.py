"""Points and measurements as a TID 1500 measurement report (PS3.16)."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from functools import partial
from io import BytesIO
from typing import Any

import numpy as np
from highdicom import sr
from highdicom.coding_schemes import CodingSchemeIdentificationItem
from pydicom import Dataset
from pydicom.charset import default_encoding
from pydicom.datadict import dictionary_VR
from pydicom.filebase import DicomBytesIO
from pydicom.filereader import read_dataset
from pydicom.filewriter import write_dataset
from pydicom.sr.coding import Code

from shapevote import __version__
from shapevote.analysis.measurement import Measured
from shapevote.analysis.sheet import Value
from shapevote.core.landmarks import Landmarks
from shapevote.core.recipe import Recipe
from shapevote.io.dicom_result import (
    AT_DETECTOR,
    CAUTION,
    MAKER,
    dicom_points,
    frame_number,
    frame_of,
    lengths_at_detector,
    long_string,
    new_instance,
    stable_uid,
)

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


def build_report(
    image: Dataset, measured: Sequence[Measured], recipe: Recipe, earlier: Dataset | None
) -> Dataset:
    """Each object has one group for its status and measurements, then one for each of its points."""
    instance, predecessors = _succession(image, measured, recipe, earlier)
    device = sr.DeviceObserverIdentifyingAttributes(uid=_DEVICE_UID, name=f"{MAKER} {__version__}")
    content = sr.MeasurementReport(
        observation_context=sr.ObservationContext(
            observer_device_context=sr.ObserverContext(_DEVICE, device)
        ),
        procedure_reported=_IMAGING_PROCEDURE,
        imaging_measurements=[_point_group(image, measured[0][0])],
    )
    report = sr.ComprehensiveSR(
        evidence=[image],
        content=content,
        is_complete=True,
        coding_schemes=[CodingSchemeIdentificationItem(_SCHEME, name="Names from a shapevote recipe")],
        **instance,
    )
    if predecessors:
        report.PredecessorDocumentsSequence = predecessors
    # highdicom copies and searches its content several times over, so it is given only a stand-in group.
    groups = [
        group for each, values in measured for group in _groups(image, each, values, recipe.point_names)
    ]
    report.ContentSequence[-1].add_new("ContentSequence", "SQ", groups)
    for parent in (report, report.ContentSequence[-1]):
        parent.set_original_encoding(False, True, default_encoding)
    return report


def _succession(
    image: Dataset, measured: Sequence[Measured], recipe: Recipe, earlier: Dataset | None
) -> tuple[dict[str, Any], list[Dataset]]:
    """A report's identity, and its reference to the report that it replaces (PS3.3, C.17.2)."""
    instance = partial(new_instance, _SERIES_NUMBER, CAUTION, image, measured, recipe)
    evidence = earlier.get("CurrentRequestedProcedureEvidenceSequence") if earlier else None
    if not (earlier and evidence) or _first_instance(evidence) != image.SOPInstanceUID:
        return instance(), []
    before = list(earlier.get("PredecessorDocumentsSequence") or [])
    uid = _first_instance(before) if before else ""
    if (same := instance(uid))["sop_instance_uid"] == earlier.SOPInstanceUID:
        return same | {"instance_number": earlier.InstanceNumber}, before
    study, series, document = Dataset(), Dataset(), Dataset()
    document.ReferencedSOPClassUID = earlier.SOPClassUID
    document.ReferencedSOPInstanceUID = earlier.SOPInstanceUID
    series.SeriesInstanceUID, series.ReferencedSOPSequence = earlier.SeriesInstanceUID, [document]
    study.StudyInstanceUID, study.ReferencedSeriesSequence = earlier.StudyInstanceUID, [series]
    return instance(earlier.SOPInstanceUID) | {"instance_number": earlier.InstanceNumber + 1}, [study]


def _first_instance(studies: Sequence[Dataset]) -> str:
    return studies[0].ReferencedSeriesSequence[0].ReferencedSOPSequence[0].ReferencedSOPInstanceUID


def _groups(
    image: Dataset, each: Landmarks, values: Sequence[Value], names: Sequence[str]
) -> Iterator[Dataset]:
    def label(name: str) -> str:
        return f"{each.object} {name}".strip()

    def tracking_uid(name: str) -> str:
        return stable_uid(str(image.SOPInstanceUID), frame_of(each, image), names[0], label(name))

    facts = [("status", each.status), *[("lengths", AT_DETECTOR)] * lengths_at_detector(each, values)]
    yield from sr.MeasurementsAndQualitativeEvaluations(
        tracking_identifier=sr.TrackingIdentifier(uid=tracking_uid(""), identifier=label("measurements")),
        source_images=[sr.SourceImageForMeasurementGroup(*_reference(image, each))],
        qualitative_evaluations=[
            sr.QualitativeEvaluation(_code(name), _code(value)) for name, value in facts
        ],
        measurements=[
            sr.Measurement(_code(value.name), float(f"{value.value:.8g}"), _UNITS.get(value.unit, _NO_UNITS))
            for value in values
            if math.isfinite(value.value)
        ],
    )
    # A region may be a POINT but not a MULTIPOINT, hence a group for each. They differ in three values.
    (pattern,) = _point_group(image, each)
    identifier, uid, region, pattern = map(_encoded, (*pattern.ContentSequence, pattern))
    for name, point in zip(names, dicom_points(each, image), strict=True):
        if not np.isnan(point[0]):
            items = [
                _altered(identifier, "TextValue", label(name)),
                _altered(uid, "UID", tracking_uid(name)),
                _altered(region, "GraphicData", point.tolist()),
            ]
            yield _altered(pattern, "ContentSequence", items)


def _point_group(image: Dataset, each: Landmarks) -> Any:
    source = sr.SourceImageForRegion(*_reference(image, each))
    return sr.PlanarROIMeasurementsAndQualitativeEvaluations(
        tracking_identifier=sr.TrackingIdentifier(uid=_DEVICE_UID, identifier="point"),
        referenced_region=sr.ImageRegion("POINT", np.zeros((1, 2)), source),
    )


def _reference(image: Dataset, each: Landmarks) -> tuple[str, str, list[int] | None]:
    frame = frame_number(each, image)
    return image.SOPClassUID, image.SOPInstanceUID, [frame] if frame else None


def _encoded(item: Dataset) -> Dataset:
    """A copy of ASCII content whose elements are bytes already, which pydicom writes as they are.

    It does so only while the copy, and each data set that holds it, is marked with the file's encoding.
    """
    file = DicomBytesIO()
    file.is_implicit_VR, file.is_little_endian = False, True
    write_dataset(file, item)
    return read_dataset(BytesIO(file.getvalue()), False, True)


def _altered(item: Dataset, keyword: str, value: Any) -> Dataset:
    """A copy that shares all its other elements."""
    copy = Dataset(dict(item.items()))
    copy.add_new(keyword, dictionary_VR(keyword), value)
    copy.set_original_encoding(False, True, default_encoding)
    return copy


def _code(name: str) -> Code:
    """A private code. Its value has 16 characters at most, so a longer name ends in a hash."""
    value = long_string(name)
    if len(value) > 16 or not value.isascii():
        value = (
            f"{value.encode('ascii', 'ignore').decode()[:9]}~{hashlib.sha256(name.encode()).hexdigest()[:6]}"
        )
    return Code(value, _SCHEME, long_string(name))
