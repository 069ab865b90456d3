"""Train a model on the simulated films in sample_data, and annotate the unlabelled DICOM files with it.

    python scripts/demo.py

It needs only Python 3.11 or later, and installs the rest in .venv.
"""

import sys
from itertools import count
from pathlib import Path

from environment import ROOT, prepare, run_module

FILMS = Path("sample_data", "films")


def shapevote(*arguments: str | Path) -> None:
    print("\n$ shapevote", *arguments, flush=True)
    status = run_module("shapevote", *arguments)
    if status:
        sys.exit(status)


def main() -> None:
    prepare()
    # Each run has a folder of its own, so it cannot overwrite anything that was kept in an earlier one.
    folders = (Path("demo_output", f"run-{number}") for number in count(1))
    output = next(folder for folder in folders if not (ROOT / folder).exists())
    model, results = output / "knee.shapevote", output / "results"
    shapevote("train", FILMS / "labelled", "--recipe", FILMS / "recipe.toml", "-o", model)
    shapevote("annotate", FILMS / "unlabelled", "--model", model, "-o", results, "--overlays")
    print(f"\nPictures:  {ROOT / results / 'overlays'}")
    print(f"Report:    {ROOT / results / 'report.html'}")
    print(f"Landmarks: {ROOT / results / 'landmarks.csv'}")
    print("The films are simulated, and a model of simulated films marks even a good fit `review`.")


if __name__ == "__main__":
    main()
