"""Rebuild the bundled models from the training data, all of them or those named.

python scripts/build_models.py [NAME...]
"""

import argparse
from pathlib import Path

from face_data import face_dataset

import shapevote
from shapevote.core.dataset import Dataset
from shapevote.simulate.spines import ScanOptions, read_outlines, spine_dataset

ROOT = Path(__file__).resolve().parent.parent
NAMES = ("hand", "ceph", "spine-ap", "spine-dxa", "face")
SPACINGS_MM = {"ceph": 0.2}


def spine_numbers(count: int, part: str) -> list[int]:
    """The NHANES spines of the "train" or the "test" part. Every eighth is kept for testing."""
    return [number for number in range(count) if (number % 8 == 0) == (part == "test")]


def training_set(name: str, data_folder: Path) -> Dataset:
    if name == "face":
        return face_dataset(data_folder)
    if name == "spine-dxa":
        spines = read_outlines(data_folder / "vfa-outlines.npz")
        options = ScanOptions(fractured_share=0.4, cropped_share=0.4)
        return spine_dataset(spines, spine_numbers(len(spines), "train"), scans_each=2, options=options)
    return shapevote.read_dataset(data_folder / name / "train", SPACINGS_MM.get(name))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(NAMES)}; by default all")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument("--output", type=Path, default=ROOT / "src" / "shapevote" / "models")
    parser.add_argument("--threads", type=int, help="the models are the same on any number")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"no such model: {unknown.pop()}")
    options.output.mkdir(parents=True, exist_ok=True)
    for name in options.names or NAMES:
        dataset, path = training_set(name, options.data), options.output / f"{name}.shapevote"
        model = shapevote.train(dataset, shapevote.load_recipe(name), seed=0, threads=options.threads)
        shapevote.save_model(model, path)
        print(f"{path}: {len(dataset)} examples, {path.stat().st_size / 1e6:.1f} MB", flush=True)


if __name__ == "__main__":
    try:
        main()
    except shapevote.ShapevoteError as error:
        raise SystemExit(f"Error: {error}") from None
