"""The steps of a run: list the files, annotate those not yet done, then write everything from the store."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path

from shapevote.analysis.measurement import measure_objects
from shapevote.batch import folder as names
from shapevote.batch import tables, tasks
from shapevote.batch.dicom_results import claim_folder, export_dicom
from shapevote.batch.discovery import Source, common_root, find_files, printable, stable_id
from shapevote.batch.executors import Workers
from shapevote.batch.folder import OutputFolder, clear_partial_files, digest, open_output, own_names
from shapevote.batch.job import Failure, Found, Job, Outcome
from shapevote.batch.store import Record
from shapevote.batch.summary import Summary
from shapevote.core.errors import ShapevoteError
from shapevote.core.progress import Progress
from shapevote.core.recipe import Recipe
from shapevote.io.measurement_table import write_measurements
from shapevote.io.model_file import recipe_from_bytes
from shapevote.io.table import write_table
from shapevote.report.histogram import histograms_of
from shapevote.report.run_report import RunReport, report_template, write_report
from shapevote.search.warm_up import kernels_are_cached

_REPORT_EVERY = 100


@dataclass(frozen=True)
class Places:
    """Where a run reads and writes. All are absolute."""

    sources: list[Path]
    root: Path
    output: Path
    key: Path | None
    dicom: Path | None

    @property
    def overlays(self) -> Path:
        return self.output / names.OVERLAYS

    @classmethod
    def checked(
        cls, sources: list[Path], output: str | Path, key: str | Path | None, dicom: str | Path | None
    ) -> "Places":
        output = Path(output).resolve()
        key, dicom = (Path(path).resolve() if path else None for path in (key, dicom))
        for path in (key, dicom) if key else ():
            if path and path.is_relative_to(output):
                raise ShapevoteError(f"{path}: names patients, so with a key it must be outside {output}")
        if dicom and any(path.resolve().is_relative_to(dicom) for path in (output, *sources)):
            raise ShapevoteError(f"{dicom}: the DICOM results need a folder of their own")
        return cls(sources, common_root(sources), output, key, dicom)


class Run:
    def __init__(
        self, job: Job, recipe: Recipe, places: Places, folder: OutputFolder, progress: Progress
    ) -> None:
        self.job, self.places, self.folder, self.progress = job, places, folder, progress
        self.recipe, self.store = recipe, folder.store
        self.summary = Summary(places.output)

    @classmethod
    @contextmanager
    def opened(cls, job: Job, places: Places, progress: Progress) -> Iterator["Run"]:
        """Lock the output folder, make every refusal that can be made early, and list the files."""
        recipe = recipe_from_bytes(job.model, job.model_name)
        with open_output(places.output) as folder:
            folder.bind(
                {
                    "model": digest(job.model),
                    "--all": job.every,
                    "--spacing": job.spacing_mm,
                    "--filter": job.filters,
                    "--overlays": bool(job.overlays),
                    "--key": bool(places.key),
                }
            )
            if places.key:
                folder.check_unedited(places.key)
                folder.check_writable(places.key)
            if places.dicom:
                claim_folder(places.dicom, folder.store)
            run = cls(job, recipe, places, folder, progress)
            run._list_files()
            report_template()  # while the workers are still starting
            yield run

    def finish(self, workers: Workers, wide: bool) -> Summary:
        self._annotate(workers)
        if self.places.key:
            self._write_key(self.places.key, workers)
        self._write_tables(wide)
        self._write_report()
        if self.places.dicom:
            self._export_dicom(self.places.dicom, workers)
        return self.summary

    def _list_files(self) -> None:
        places, store = self.places, self.store

        def ours(folder: str) -> set[str]:
            beside = [path for path in (places.key, places.dicom) if path]
            return own_names(folder) | {path.name for path in beside if path.parent == Path(folder).resolve()}

        def named() -> Iterator[tuple[str, Source]]:
            for count, source in enumerate(find_files(places.sources, places.root, ours)):
                if count % _REPORT_EVERY == 0:
                    self.progress(0, 1, f"Finding files: {count:,}")
                yield stable_id(places.root, source) if places.key else printable(source.relative), source

        store.take_listing(named())
        if store.has_results() and not store.knows_a_listed_image():
            raise ShapevoteError(
                f"{places.output}: holds the results of other images, or of these under another folder than "
                f"{places.root}; give the same paths as before, or another output folder"
            )
        self.summary.read_now = store.plan()
        if self.job.overlays:
            clear_partial_files(places.overlays)
            for image in store.outdated_images():
                self.folder.remove_overlay(image)
        store.drop_outdated()
        if store.fact("model") is None:
            store.set_fact("model", self.job.model)
            store.set_fact("point names", json.dumps(self.recipe.point_names))
            store.set_fact("spacing", self.job.spacing_mm)
            store.commit()
        self.folder.remember_root(None if places.key else places.root)

    def _annotate(self, workers: Workers) -> None:
        total, places = self.summary.read_now, self.places
        asked_for_one = len(places.sources) == 1 and places.sources[0] != places.root and not self.job.filters

        starting = "Starting" if kernels_are_cached() else "Compiling (first run only)"

        def tick(done: int) -> None:
            activity = (
                "Waiting for Dask workers" if not workers.slots() else "Annotating" if done else starting
            )
            # Commits happen only here, between files. A stop saves all that has come back.
            try:
                self.progress(done, max(total, 1), activity)
            except BaseException:
                self.store.commit()
                raise
            self.store.commit(when_due=True)

        work = (((file, each), (str(places.root / each.relative), file)) for file, each in self.store.todo())
        for (file, source), outcome in workers.map(tasks.annotate_file, work, total, tick):
            if isinstance(outcome, Failure):
                outcome = Outcome((Found(-1, "", "error", outcome.cause),))
            elif outcome.skipped and asked_for_one:
                outcome = Outcome((Found(-1, "", "error", outcome.skipped),))
            self.store.save(file, source, outcome, with_path=not places.key)
        self.store.commit()

    def _write_key(self, key: Path, workers: Workers) -> None:
        """Read the headers afresh, so that nothing about a patient is ever stored but in the key."""
        total = self.store.count_rows()

        def files() -> Iterator[tuple[tuple[str, list[str]], str]]:
            for relative, records in groupby(self.store.records(), key=lambda record: record.relative):
                path = str(self.places.root / relative)
                yield (path, list(dict.fromkeys(record.image for record in records))), path

        def tick(done: int) -> None:
            self.progress(done, max(total, 1), "Writing the key")

        def rows() -> Iterator[tuple[str, ...]]:
            for (path, images), values in workers.map(
                tasks.identify_file, files(), total, tick, ordered=True
            ):
                identity = ("",) * len(tasks.IDENTITY_KEYWORDS) if isinstance(values, Failure) else values
                yield from ((image, printable(path), *identity) for image in images)

        with self.folder.publish(key) as path:
            write_table(path, tables.KEY_COLUMNS, rows())

    def _write_tables(self, wide: bool) -> None:
        recipe = self.recipe

        def counted() -> Iterator[Record]:
            for record in self._records(names.IMAGES):
                self.summary.add(record)
                yield record

        with self._publish(names.LANDMARKS) as path:
            rows = tables.landmark_rows(self._records(names.LANDMARKS), self.recipe.point_names)
            write_table(path, tables.LANDMARK_COLUMNS, rows)
        with self._publish(names.IMAGES) as path:
            write_table(path, tables.IMAGE_COLUMNS, tables.image_rows(counted()))
        with self._publish(names.MEASUREMENTS) as path:
            objects = self._corrected(self._records(names.MEASUREMENTS)) if recipe.measures else ()
            write_measurements(path, recipe, (replace(o, image=o.record.image) for o in objects), wide)
        with self._publish(names.SKIPPED) as path:
            # The key lists only images, so under it the ids of skipped files would say nothing.
            write_table(path, ("file", "reason"), () if self.places.key else self.store.skipped())
        self.summary.skipped = Counter(reason for _, reason in self.store.skipped())
        self.summary.left_out = self.store.count_unlisted()

    def _write_report(self) -> None:
        summary, job, recipe = self.summary, self.job, self.recipe
        originals = (record for record in self._records(names.REPORT) if not record.first_copy)
        objects = self._corrected(originals) if recipe.measures else iter(())
        report = RunReport(
            recipe=recipe,
            model_digest=digest(job.model)[:12],
            filter_keywords=[keyword for keyword, _ in job.filters],
            images=summary.images,
            duplicates=summary.duplicates,
            statuses=summary.statuses,
            causes=list(summary.causes.values()),
            skipped=summary.skipped,
            histograms=histograms_of(
                (each.status, values) for each, values in measure_objects(objects, recipe)
            ),
            doubtful=summary.doubtful,
            overlay_of=partial(names.overlay_path, job.overlays) if job.overlays else None,
        )
        with self._publish(names.REPORT) as path:
            write_report(path, report)

    def _export_dicom(self, folder: Path, workers: Workers) -> None:
        total, seen = self.store.count_rows(), 0

        def originals() -> Iterator[Record]:
            nonlocal seen
            for record in self.store.records():
                seen += 1
                if not record.first_copy:
                    yield record

        def tick() -> None:
            self.progress(seen, max(total, 1), "Writing DICOM results")

        objects = self._corrected(originals())
        for file, cause in export_dicom(folder, self.places.root, objects, self.store, workers, tick):
            self.summary.add_error(file, cause)

    def _publish(self, name: str) -> AbstractContextManager[Path]:
        return self.folder.publish(self.places.output / name)

    def _corrected(self, records: Iterable[Record]) -> Iterator[tables.Corrected]:
        return tables.corrected_objects(records, self.places.root, self.recipe.point_names)

    def _records(self, for_file: str) -> Iterator[Record]:
        total = self.store.count_rows()
        for done, record in enumerate(self.store.records()):
            if done % _REPORT_EVERY == 0:
                self.progress(done, total, f"Writing {for_file}")
            yield record
