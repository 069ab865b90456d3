"""Measure `shapevote annotate` on zip archives: their cost, memory, and shards under kills.

    python benchmarks/biobank.py [--only FIGURE] [--films N] [--members N]

Every command is a whole process with one worker, and times are the CPU time of both.
"""

import argparse
import random
import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil
import pydicom

import shapevote
from shapevote.simulate.dicom_file import write_dicom
from shapevote.simulate.films import simulate_film, simulated_dataset

TABLES = ("landmarks.csv", "images.csv", "measurements.csv", "skipped.csv")
ANATOMY_SHARES = {"ceph": 0.8, "hand": 0.1, "spine-ap": 0.1}
FILMS_IN_A_ZIP = 4
SHARDS = 3


def command(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "shapevote", *map(str, arguments)]


def annotate(source: Path, model: object, output: Path) -> list[str]:
    return command("annotate", source, "--model", model, "-o", output, "--threads", 1)


def cpu_seconds(arguments: list[str]) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(arguments, stdout=subprocess.DEVNULL, check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def dicom_bytes(image: shapevote.Image, name: str, scratch: Path, with_uid: bool = False) -> bytes:
    """With no UID, copies of a file do not count as duplicates."""
    write_dicom(image, path := scratch / "film.dcm", name, bits=12)
    if not with_uid:
        header = pydicom.dcmread(path)
        del header.SOPInstanceUID
        header.save_as(path)
    return path.read_bytes()


def cost(options: argparse.Namespace, scratch: Path) -> None:
    """Full-size cephalograms in zip archives, against the same as plain files"""
    photos = sorted((options.data / "ceph" / "full-size").glob("*.jpg"))
    films = [dicom_bytes(shapevote.read_image(path, 0.1), "ceph", scratch) for path in photos]
    count, ways = options.films // 10, {"stored": zipfile.ZIP_STORED, "deflated": zipfile.ZIP_DEFLATED}
    for way in ("plain", *ways):
        (scratch / way).mkdir()
    for number in range(count):
        film = films[number % len(films)]
        (scratch / "plain" / f"{number}.dcm").write_bytes(film)
        for way, method in ways.items():
            path = scratch / way / f"{number // FILMS_IN_A_ZIP}.zip"
            with zipfile.ZipFile(path, "a", method, compresslevel=1) as archive:
                archive.writestr(f"{number}.dcm", film)
    start_s = min(
        cpu_seconds(annotate(scratch / "plain" / "0.dcm", "ceph", scratch / f"one-{n}")) for n in range(2)
    )
    times: dict[str, list[float]] = {way: [] for way in ("plain", *ways)}
    for turn in range(3):
        for way in times:
            times[way].append(cpu_seconds(annotate(scratch / way, "ceph", scratch / f"{way}-{turn}")))
    each_ms = {way: 1000 * (min(seconds) - start_s) / (count - 1) for way, seconds in times.items()}
    for way, ms in each_ms.items():
        print(f"  {way}: {ms:.1f} ms for each of {count} films, {ms / each_ms['plain']:.2f} times plain")


def memory(options: argparse.Namespace, scratch: Path) -> None:
    """Peak resident memory on one archive of small simulated films"""
    recipe = shapevote.load_recipe(Path(__file__).parent.parent / "sample_data/films/recipe.toml")
    trained = shapevote.train(simulated_dataset(12), recipe)
    shapevote.save_model(trained, model := scratch / "knee.shapevote")
    # Doubtful films are searched at length, which costs hours here and no memory.
    images = [simulate_film((1, seed), (1.2, 1.2))[0] for seed in range(32)]
    images.sort(key=lambda image: -trained.locate(image).score)
    films = [dicom_bytes(image, "knee", scratch) for image in images[:3]]
    for count in (options.members // 10, options.members):
        with zipfile.ZipFile(path := scratch / f"{count}.zip", "w") as archive:
            for number in range(count):
                archive.writestr(f"patient-{number // 4:06d}/{number % 4}.dcm", films[number % len(films)])
        process, peak_mb = psutil.Popen(annotate(path, model, scratch / f"out-{count}")), 0.0
        while process.poll() is None:
            with suppress(psutil.Error):
                peak_mb = max(
                    peak_mb, sum(each.memory_info().rss for each in (process, *process.children())) / 1e6
                )
            time.sleep(0.1)
        print(f"  {count} members: {peak_mb:.0f} MB with the worker", flush=True)


def shards(options: argparse.Namespace, scratch: Path) -> None:
    """Zipped films of mixed anatomy: one run, against shards that are killed and merged"""
    models = options.model or ["ceph"]
    subfolders = models if len(models) > 1 else [""]
    rng, rows = random.Random(0), ["path,participant"]
    photos = [
        path for name in ANATOMY_SHARES for path in sorted((options.data / name / "test").glob("*.jpg"))[:40]
    ]
    images = [(replace(shapevote.read_image(path), spacing=(0.2, 0.2)), path.parts[-3]) for path in photos]
    # A few have a UID, so that there are duplicates to mark across the shards.
    films = [dicom_bytes(*each, scratch, with_uid=number % 10 == 0) for number, each in enumerate(images)]
    for number in range(options.films // FILMS_IN_A_ZIP):
        with zipfile.ZipFile(scratch / f"{number}.zip", "w") as archive:
            for turn in range(FILMS_IN_A_ZIP):
                archive.writestr(
                    f"dicom/{turn}", rng.choices(films, [ANATOMY_SHARES[name] for _, name in images])[0]
                )
        rows.append(f"{number}.zip,{number:07d}")
    (scratch / "list.csv").write_text("\n".join(rows))
    whole = command("annotate", "--files-from", scratch / "list.csv", "--threads", 1)
    whole += ["--tags", "Modality,SeriesDescription", *(f"--model={name}" for name in models)]
    print(f"  one run: {cpu_seconds([*whole, '-o', str(scratch / 'one')]):.0f} s", flush=True)

    folders, kills = [scratch / f"shard-{number}" for number in range(1, SHARDS + 1)], 0
    for number, folder in enumerate(folders, 1):
        arguments = [*whole, "--shard", f"{number}/{SHARDS}", "-o", str(folder)]
        for _ in range(options.kills):
            with suppress(subprocess.TimeoutExpired):  # on which it kills the command, and not its worker
                subprocess.run(arguments, stdout=subprocess.DEVNULL, timeout=rng.uniform(1, 20))
                break
            kills += 1
        cpu_seconds(arguments)
    print(f"  merge: {cpu_seconds(command('merge', *folders, '-o', scratch / 'merged')):.1f} s")
    pairs = [
        (scratch / "one" / name / table, scratch / "merged" / name / table)
        for name in subfolders
        for table in TABLES
    ]
    differing = sum(one.read_bytes() != merged.read_bytes() for one, merged in pairs)
    print(f"  after {kills} kills, tables that differ by even a byte: {differing} of {len(pairs)}")
    for name in subfolders:
        table = shapevote.read_results(scratch / "merged" / name).table("images")
        print(f"  {name or models[0]}: {table.groupby(['SeriesDescription', 'status']).size().to_dict()}")


def main() -> None:
    figures = {figure.__name__: figure for figure in (cost, memory, shards)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--only", choices=figures, action="append", help="run this figure; repeatable")
    parser.add_argument("--films", type=int, default=2000, help="for the shards; the cost takes a tenth")
    parser.add_argument("--model", action="append", help="for the shards, by default ceph; repeatable")
    parser.add_argument("--members", type=int, default=100_000, help="compared with a tenth as many")
    parser.add_argument("--kills", type=int, default=4, help="of each shard")
    options = parser.parse_args()
    for name in options.only or figures:
        print(figures[name].__doc__, flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            figures[name](options, Path(scratch))


if __name__ == "__main__":
    main()
