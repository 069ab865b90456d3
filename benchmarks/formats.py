"""Measure reading: whether every DICOM variant of a hand film gives the same points, and what a read costs.

    python benchmarks/formats.py [--films N]

It needs the `test` extra, whose codecs write the variants.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pydicom

import shapevote
from shapevote.simulate.dicom_file import write_dicom

ROOT = Path(__file__).parent.parent
LIMIT_PX = 1.5


def cpu_ms(read: Callable[[Path], object], path: Path) -> float:
    times = []
    for _ in range(15):
        start = time.process_time()
        read(path)
        times.append(time.process_time() - start)
    return 1000 * float(np.median(times))


def main() -> None:
    sys.path.insert(0, str(ROOT / "tests"))
    from dicom_variants import shifts_from_the_plain_file

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument("--films", type=int, default=5)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        print(f"| Film | Variants with the right spacing | Within {LIMIT_PX} px | Worst |\n|---|---|---|---|")
        for film in sorted((options.data / "hand" / "test").glob("*.jpg"))[: options.films]:
            shifts = shifts_from_the_plain_file(film, Path(scratch))  # it stops on a wrong spacing
            worst = max(shifts, key=lambda name: np.nan_to_num(shifts[name], nan=np.inf))
            within = sum(shift <= LIMIT_PX for shift in shifts.values())
            print(f"| {film.stem} | {len(shifts)} | {within} | {shifts[worst]:.2f} px, {worst} |")

        print("\n| Full-size 12-bit cephalogram | read_image | pydicom's pixel_array |\n|---|---|---|")
        image = shapevote.read_image(min((options.data / "ceph" / "full-size").glob("*.jpg")), 0.1)
        path = Path(scratch) / "ceph.dcm"
        for inverted in (False, True):
            write_dicom(image, path, "ceph", inverted=inverted, bits=12)
            ours = cpu_ms(shapevote.read_image, path)
            theirs = cpu_ms(lambda path: pydicom.dcmread(path).pixel_array, path)
            print(f"| MONOCHROME{2 - inverted} | {ours:.1f} ms | {theirs:.1f} ms |")


if __name__ == "__main__":
    main()
