"""Build the source package and the wheel, install in clean environments, and use the product there.

    python scripts/environment.py test
    .venv/bin/python scripts/check_install.py [--source wheel|git] [--python PYTHON] [--lowest]

It needs git, and a display or xvfb-run.
"""

import argparse
import csv
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import skimage.data
from environment import PROGRAMS, ROOT, python_in, variables, virtual_display

MAX_WHEEL_MB = 50
MAX_MEAN_ERROR_PX = 3
CLIP_FRAMES = 20
BUNDLED_MODELS = ("hand", "ceph", "face", "face68", "spine-ap", "spine-lateral", "spine-dxa", "chest", "leg")
UV = (sys.executable, "-m", "uv", "--quiet")


def require(condition: object, failure: str) -> None:
    if not condition:
        sys.exit(f"FAILED: {failure}")


def run(*command: str | Path, folder: Path, venv: Path | None = None, succeeds: bool = True) -> str:
    """Run a command and return what it wrote, which is shown only if its exit status is the wrong one."""
    line = " ".join(map(str, command))
    print(f"$ {line}", flush=True)
    done = subprocess.run(
        command,
        cwd=folder,
        env=variables(venv) if venv else None,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    output = done.stdout.decode(errors="replace")
    require((done.returncode == 0) == succeeds, f"{line} exited with {done.returncode}:\n{output}")
    return output


def build_wheel(folder: Path) -> str:
    """The wheel is built from the source package, so a file missing from either shows."""
    run(*UV, "build", ROOT, "--out-dir", "dist", folder=folder)
    (wheel,) = folder.glob("dist/*.whl")
    size_mb = wheel.stat().st_size / 1e6
    print(f"The wheel is {size_mb:.1f} MB")
    require(size_mb <= MAX_WHEEL_MB, f"the wheel is over {MAX_WHEEL_MB} MB")
    return wheel.as_uri()


def commit_to_repository(folder: Path) -> str:
    """Commit the checkout as it stands to a scratch repository, and return its URL."""
    repository = folder / "shapevote.git"
    run("git", "init", "--bare", repository, folder=folder)
    git = ("git", f"--git-dir={repository}", f"--work-tree={ROOT}")
    run(*git, "add", "--all", folder=ROOT)
    author = ("-c", "user.name=check", "-c", "user.email=check@example.invalid")
    run(*git, *author, "commit", "--no-gpg-sign", "--message=Check the install", folder=ROOT)
    return f"git+{repository.as_uri()}"


def write_clip(path: Path) -> None:
    """NASA's public-domain portrait that comes with scikit-image, drifting across the frame."""
    portrait = cv2.cvtColor(skimage.data.astronaut(), cv2.COLOR_RGB2BGR)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 25, (640, 480))
    for frame in range(CLIP_FRAMES):
        motion = np.array([[1.5, 0, -40.0 + 2 * frame], [0, 1.5, frame]])
        writer.write(cv2.warpAffine(portrait, motion, (640, 480), borderMode=cv2.BORDER_REPLICATE))
    writer.release()


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def read_points(path: Path) -> dict[tuple[str, str], np.ndarray]:
    rows = read_rows(path)
    return {(Path(row["image"]).name, row["point"]): np.array([row["x"], row["y"]], float) for row in rows}


def check_commands(folder: Path, venv: Path) -> None:
    def shapevote(*arguments: str, succeeds: bool = True) -> str:
        return run(venv / PROGRAMS / "shapevote", *arguments, folder=folder, venv=venv, succeeds=succeeds)

    shutil.copytree(ROOT / "sample_data" / "films", folder / "films")
    shapevote("train", "films/labelled", "--recipe", "films/recipe.toml", "-o", "knee.shapevote")
    shapevote("annotate", "films/unlabelled", "--model", "knee.shapevote", "-o", "out", "--overlays")
    found, truth = (
        read_points(folder / "out/landmarks.csv"),
        read_points(folder / "films/unlabelled-truth.csv"),
    )
    require(found.keys() == truth.keys(), "annotate did not place every point on every film")
    error_px = np.mean([np.linalg.norm(found[key] - truth[key]) for key in truth])
    require(error_px < MAX_MEAN_ERROR_PX, f"annotate was {error_px:.1f} pixels out")

    message = shapevote("view", succeeds=False)
    require("[viewer]" in message and "Traceback" not in message, f"view does not name its extra:\n{message}")
    for name in BUNDLED_MODELS:
        shapevote("info", name)

    write_clip(folder / "clip.mp4")
    shapevote("track", "clip.mp4", "--no-window", "--csv", "faces.csv")
    frames = {row["frame"] for row in read_rows(folder / "faces.csv")}
    require(
        len(frames) >= 0.75 * CLIP_FRAMES, f"the face was tracked in {len(frames)} of {CLIP_FRAMES} frames"
    )


def check_source(url: str, folder: Path, python: str, lowest: bool) -> None:
    venv, probe = folder / "venv", shutil.copy(ROOT / "scripts" / "probe_install.py", folder)
    install = (*UV, "pip", "install", "--python", python_in(venv))
    # To uv, the project's dependencies are direct only if its pyproject.toml is named.
    oldest = ("--resolution=lowest-direct", "--requirements", ROOT / "pyproject.toml") if lowest else ()
    run(*UV, "venv", "--python", python, venv, folder=folder)
    run(*install, *oldest, f"shapevote @ {url}", folder=folder)
    run(python_in(venv), probe, "base", folder=folder, venv=venv)
    check_commands(folder, venv)
    run(
        *install,
        *oldest,
        *(["--extra=viewer"] if lowest else []),
        f"shapevote[viewer] @ {url}",
        folder=folder,
    )
    run(*virtual_display(), python_in(venv), probe, "plugin", folder=folder, venv=venv)


def main() -> None:
    sources = {"wheel": build_wheel, "git": commit_to_repository}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--source", choices=sources, help="check only this way of installing")
    parser.add_argument("--python", default=sys.executable, help="the Python to install for")
    parser.add_argument("--lowest", action="store_true", help="use the lowest declared dependency versions")
    options = parser.parse_args()
    for source in [options.source] if options.source else sources:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch).resolve()
            check_source(sources[source](folder), folder, options.python, options.lowest)
        print(f"The install from {source} works.")


if __name__ == "__main__":
    main()
