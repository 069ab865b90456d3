"""Making small archives of simulated films, and reading what a run wrote."""

import csv

from shapevote.io.table import unescape
from shapevote.simulate.dicom_file import write_dicom
from shapevote.simulate.films import simulate_film

TABLES = ("landmarks.csv", "images.csv", "measurements.csv", "skipped.csv")


def add_film(path, seed, spacing_mm=(0.6, 0.6)):
    image, points = simulate_film((900, seed), spacing_mm)
    write_dicom(image, path, "knee")
    return points


def add_films(folder, count):
    for number in range(count):
        add_film(folder / f"patient-{number % 3}" / f"film-{number:03d}.dcm", number)
    return folder


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [{column: unescape(cell) for column, cell in row.items()} for row in csv.DictReader(file)]


def tables_of(folder):
    return {name: (folder / name).read_bytes() for name in TABLES}


def contents_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
