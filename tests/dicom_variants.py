"""Write one grey image as many DICOM variants, with the answer that a reader should give.

The manifest gives each file's `spacing` ([row, column] in mm, or None), `spacing_source`, `lossy`, `frames`
and a `note`. Unless the note says otherwise, each file should read as a linear, increasing function of
reference.npy, the image scaled to 0..4095. These are decoder fixtures, not complete DICOM objects.
"""

import json
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.encaps import encapsulate

import shapevote


def _item(**tags) -> Dataset:
    item = Dataset()
    for keyword, value in tags.items():
        setattr(item, keyword, value)
    return item


def _lut(table: np.ndarray, **tags) -> list[Dataset]:
    item = _item(**tags)
    item.add_new("LUTDescriptor", "US", [len(table), 0, 16])
    item.add_new("LUTData", "OW", table.astype("<u2").tobytes())
    return [item]


def make_variants(image, spacing, out, only=()) -> dict:
    """Write the variants of a 2-D `image` with (row, col) `spacing` in mm into `out`."""
    image = np.asarray(image, dtype=float)
    if image.ndim != 2 or not np.isfinite(image).all() or np.ptp(image) == 0:
        raise ValueError("need a finite, non-constant 2-D grey image")
    if not all(np.isfinite(s) and s > 0 for s in spacing):
        raise ValueError("spacing must be positive")
    out = Path(out)
    out.mkdir(parents=True, exist_ok=True)
    unit = (image - image.min()) / np.ptp(image)
    sp = [round(float(s), 6) for s in spacing]
    manifest: dict = {"files": {}}

    def scaled(bits):
        return np.rint(unit * (2**bits - 1)).astype("u1" if bits <= 8 else "u2")

    def times(row, col):
        return [round(sp[0] * row, 6), round(sp[1] * col, 6)]

    ref, ref8 = scaled(12), scaled(8)
    rgb = np.stack([ref8] * 3, axis=-1)
    np.save(out / "reference.npy", ref)

    def write(
        name,
        pixels=ref,
        bits=12,
        photometric="MONOCHROME2",
        *,
        note="",
        sop=uid.DigitalXRayImageStorageForPresentation,
        syntax=uid.ExplicitVRLittleEndian,
        encode=None,
        lossy=False,
        frames=1,
        header="full",
        suffix=".dcm",
        extra=(),
        **tags,
    ):
        if only and not name.startswith(tuple(only)):
            return
        colour = photometric.startswith(("RGB", "YBR"))
        ds = Dataset()
        ds.SOPClassUID = sop
        ds.SOPInstanceUID = uid.generate_uid(entropy_srcs=[name, str(ref.sum()), str(sp)])
        ds.StudyInstanceUID = uid.generate_uid(entropy_srcs=["study", str(ref.sum())])
        ds.SeriesInstanceUID = uid.generate_uid(entropy_srcs=["series", ds.SOPInstanceUID])
        ds.PatientName, ds.PatientID = "Test^Variant", "TEST"
        ds.Modality = {"Digital": "DX", "Computed": "CR"}.get(sop.name.split()[0], "OT")
        ds.Rows, ds.Columns = pixels.shape[1:3] if frames > 1 else pixels.shape[:2]
        ds.SamplesPerPixel, ds.PhotometricInterpretation = (3 if colour else 1), photometric
        ds.BitsAllocated, ds.BitsStored, ds.HighBit = pixels.itemsize * 8, bits, bits - 1
        ds.PixelRepresentation = int(pixels.dtype.kind == "i")
        if colour:
            ds.PlanarConfiguration = 0
        if frames > 1:
            ds.NumberOfFrames = frames
        if lossy:
            ds.LossyImageCompression = "01"
        for keyword, value in {"PixelSpacing": sp, "ImagerPixelSpacing": sp, **tags}.items():
            if value is not None:
                setattr(ds, keyword, value)
        for element in extra:
            ds.add_new(*element)
        ds.file_meta = FileMetaDataset()
        ds.file_meta.TransferSyntaxUID = syntax
        if encode:
            stream = bytes(encode(imagecodecs, pixels))
            ds.add_new("PixelData", "OB", encapsulate([stream]))
        else:
            data = pixels.transpose(2, 0, 1) if ds.get("PlanarConfiguration") else pixels
            order = "<" if syntax.is_little_endian else ">"
            raw = data.astype(data.dtype.newbyteorder(order)).tobytes()
            ds.add_new("PixelData", "OW" if pixels.itemsize > 1 else "OB", raw + b"\0" * (len(raw) % 2))
            if syntax == uid.RLELossless:
                ds.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
                ds.compress(syntax, generate_instance_uid=False)
        path = out / (name + suffix)
        if header == "bare":
            del ds.file_meta
            pydicom.dcmwrite(path, ds, implicit_vr=True, little_endian=True)
        else:
            pydicom.dcmwrite(path, ds, enforce_file_format=True)
            if header == "no_preamble":
                path.write_bytes(path.read_bytes()[132:])
        source = next(
            (
                k
                for k in ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing")
                if k in ds and min(ds[k].value) > 0
            ),
            None,
        )
        if source and ds.get("PixelSpacing") == ds.get("ImagerPixelSpacing") is not None:
            source = "ImagerPixelSpacing"
        manifest["files"][path.name] = {
            "spacing": [float(v) for v in ds[source].value] if source else None,
            "spacing_source": source,
            "lossy": lossy,
            "frames": frames,
            "note": note,
        }

    # Polarity and stored values
    write("base")
    write("mono1", 4095 - ref, photometric="MONOCHROME1")
    write(
        "mono1_inverse",
        4095 - ref,
        photometric="MONOCHROME1",
        PresentationLUTShape="INVERSE",
        note="the usual DX pair: invert once, not twice",
    )
    write(
        "mono2_inverse",
        4095 - ref,
        PresentationLUTShape="INVERSE",
        note="contradictory tags; pixels written so that honouring INVERSE is right",
    )
    write("mono1_rescale", 4095 - ref, photometric="MONOCHROME1", RescaleSlope=2, RescaleIntercept=-1000)
    write(
        "mono1_window",
        4095 - ref,
        photometric="MONOCHROME1",
        WindowCenter=1000,
        WindowWidth=2000,
        note="the window refers to the values before inversion",
    )
    signed = ref.astype("i2") - 2048
    write("mono1_signed", -1 - signed, photometric="MONOCHROME1")
    rng = np.random.default_rng(0)
    for bits in (10, 12, 14):
        junk = rng.integers(0, 2 ** (16 - bits), ref.shape, dtype="u2") << bits
        write(f"bits{bits}_junk", scaled(bits) | junk, bits)
    write("bits8", ref8, 8)
    write("bits16", scaled(16), 16)
    write("signed12", signed)
    write("signed12_not_extended", signed & 0x0FFF)
    write("signed16", signed, 16)
    write("rescale", RescaleSlope=2, RescaleIntercept=-1000)
    write("rescale_float", RescaleSlope=0.25, RescaleIntercept=0.5)
    write("rescale_negative", 4095 - ref, RescaleSlope=-1, RescaleIntercept=4095)
    ramp = np.arange(4096)
    write(
        "modality_lut",
        4095 - ref,
        ModalityLUTSequence=_lut((4095 - ramp) * 16, ModalityLUTType="US"),
        note="descending LUT: ignoring it gives a negative",
    )
    write("voi_window", WindowCenter=[2500, 1000], WindowWidth=[2000, 500])
    write("voi_sigmoid", WindowCenter=2048, WindowWidth=2000, VOILUTFunction="SIGMOID")
    write("voi_lut", VOILUTSequence=_lut(np.rint(np.sqrt(ramp / 4095) * 65535)))
    padded = np.pad(ref, ((0, 0), (0, max(1, ref.shape[1] // 10))), constant_values=65535)
    write(
        "padding",
        padded,
        16,
        extra=[("PixelPaddingValue", "US", 65535)],
        note="columns of padding added on the right",
    )

    # Spacing, for each class a radiograph or a DXA export may use
    for kind, sop in {
        "dx": uid.DigitalXRayImageStorageForPresentation,
        "cr": uid.ComputedRadiographyImageStorage,
        "sc": uid.SecondaryCaptureImageStorage,
    }.items():
        none = {"sop": sop, "PixelSpacing": None, "ImagerPixelSpacing": None}
        half = ref[::2]
        cases = {
            "imager_only": (ref, {"ImagerPixelSpacing": sp}),
            "pixel_only": (ref, {"PixelSpacing": sp}),
            "differ": (
                ref,
                {
                    "PixelSpacing": sp,
                    "ImagerPixelSpacing": times(1.25, 1.25),
                    "PixelSpacingCalibrationType": "GEOMETRY",
                },
            ),
            "anisotropic": (half, {"PixelSpacing": times(2, 1), "ImagerPixelSpacing": times(2, 1)}),
            "aspect_only": (half, {"PixelAspectRatio": [round(200 * sp[0] / sp[1]), 100]}),
            "nominal_only": (ref, {"NominalScannedPixelSpacing": sp}),
            "zero": (ref, {"PixelSpacing": [0, 0]}),
            "none": (ref, {}),
        }
        for case, (pixels, tags) in cases.items():
            write(
                f"spacing_{kind}_{case}",
                pixels,
                **{**none, **tags},
                note="every second row" if pixels is half else "",
            )

    # Colour and frames
    sc = {"sop": uid.SecondaryCaptureImageStorage, "ImagerPixelSpacing": None}
    write("sc_rgb", rgb, 8, "RGB", **sc)
    write("sc_rgb_planar", rgb, 8, "RGB", PlanarConfiguration=1, **sc)
    neutral = np.full_like(ref8, 128)
    write("sc_ybr_full", np.stack([ref8, neutral, neutral], axis=-1), 8, "YBR_FULL", **sc)
    write(
        "sc_ybr422_jpeg",
        rgb,
        8,
        "YBR_FULL_422",
        syntax=uid.JPEGBaseline8Bit,
        lossy=True,
        encode=lambda c, a: c.jpeg8_encode(a, 95, subsampling="422"),
        **sc,
    )
    table = ((255 - np.arange(256)) * 257).astype("<u2").tobytes()
    palette = [
        e
        for c in ("Red", "Green", "Blue")
        for e in (
            (f"{c}PaletteColorLookupTableDescriptor", "US", [256, 0, 16]),
            (f"{c}PaletteColorLookupTableData", "OW", table),
        )
    ]
    write(
        "sc_palette",
        255 - ref8,
        8,
        "PALETTE COLOR",
        extra=palette,
        **sc,
        note="descending palette: ignoring it gives a negative",
    )
    write(
        "multiframe",
        np.stack([ref, ref // 2, ref // 4]),
        frames=3,
        ImagerPixelSpacing=None,
        sop=uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
    )

    # Containers and transfer syntaxes
    write("no_preamble", header="no_preamble")
    write("no_preamble_no_meta", header="bare")
    write("no_extension", suffix="")
    write("ts_explicit")
    write("ts_implicit", syntax=uid.ImplicitVRLittleEndian)
    write("ts_big_endian", syntax=uid.ExplicitVRBigEndian)
    write("ts_deflated", syntax=uid.DeflatedExplicitVRLittleEndian)
    write("ts_rle", syntax=uid.RLELossless)
    write(
        "ts_jpeg_baseline",
        ref8,
        8,
        syntax=uid.JPEGBaseline8Bit,
        lossy=True,
        encode=lambda c, a: c.jpeg8_encode(a, 95),
    )
    write(
        "ts_jpeg_12bit",
        syntax=uid.JPEGExtended12Bit,
        lossy=True,
        encode=lambda c, a: c.jpeg8_encode(a, 95, bitspersample=12),
    )
    for name, syntax, predictor in (("p14", uid.JPEGLossless, 6), ("sv1", uid.JPEGLosslessSV1, 1)):
        write(
            f"ts_jpeg_lossless_{name}",
            syntax=syntax,
            encode=lambda c, a, p=predictor: c.jpeg8_encode(a, lossless=True, predictor=p, bitspersample=12),
        )
    write("ts_jpegls", bits=16, syntax=uid.JPEGLSLossless, encode=lambda c, a: _no_spiff(c.jpegls_encode(a)))
    write(
        "ts_jpegls_near",
        bits=16,
        syntax=uid.JPEGLSNearLossless,
        lossy=True,
        encode=lambda c, a: _no_spiff(c.jpegls_encode(a, level=2)),
    )
    write(
        "ts_j2k_lossless",
        syntax=uid.JPEG2000Lossless,
        encode=lambda c, a: c.jpeg2k_encode(a, codecformat="J2K", reversible=True, bitspersample=12),
    )
    write(
        "ts_j2k_lossy",
        syntax=uid.JPEG2000,
        lossy=True,
        encode=lambda c, a: c.jpeg2k_encode(a, 55, codecformat="J2K", reversible=False, bitspersample=12),
    )
    write(
        "ts_htj2k", bits=16, syntax=uid.HTJ2KLossless, encode=lambda c, a: c.htj2k_encode(a, reversible=True)
    )

    (out / "manifest.json").write_text(json.dumps(manifest, indent=1) + "\n")
    return manifest


def _no_spiff(stream) -> bytes:
    """Drop the SPIFF header that imagecodecs adds; DICOM wants the bare JPEG-LS stream."""
    stream = bytes(stream)
    return b"\xff\xd8" + stream[stream.index(b"\xff\xf7") :]


def shifts_from_the_plain_file(film, folder):
    """Each variant's mean distance from the plain file's points, in the plain file's pixels."""
    model = shapevote.load_model("hand")
    manifest = make_variants(shapevote.read_image(film).pixels, (0.2, 0.2), folder)["files"]
    plain = model.locate(shapevote.read_image(folder / "base.dcm")).points
    shifts = {}
    for name, expected in manifest.items():
        image = shapevote.read_image(folder / name)
        assert image.spacing == (expected["spacing"] and tuple(expected["spacing"])), name
        points = model.locate(image).points * (1, 2 if "second row" in expected["note"] else 1)
        shifts[name] = np.linalg.norm(points - plain, axis=1).mean()
    return shifts
