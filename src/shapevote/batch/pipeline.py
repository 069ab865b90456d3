"""The steps of a run: list the files, annotate those not yet done, then write everything from the store."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path

from shapevote.analysis.measurement import Measured, measure_objects
from shapevote.batch import folder as names
from shapevote.batch import tasks
from shapevote.batch.dicom_results import claim_folder, export_dicom
from shapevote.batch.discovery import Source, common_root, find_files, printable, stable_id
from shapevote.batch.folder import OutputFolder, clear_partial_files, digest, open_output, own_names
from shapevote.batch.job import Failure, Job, Outcome
from shapevote.batch.pool import Workers
from shapevote.batch.store import Stored
from shapevote.batch.summary import Summary
from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import frame_name
from shapevote.core.progress import Progress
from shapevote.io.model_file import bundled_models, describe_model
from shapevote.io.table import table_writer
from shapevote.report.histogram import Histograms
from shapevote.report.run_report import RunReport, report_template, write_report
from shapevote.search.warm_up import kernels_are_cached
from shapevote.study.study import Study
from shapevote.study.tables import write_tables

_REPORT_EVERY = 100
_KEY_COLUMNS = ("image", "path", *tasks.IDENTITY_KEYWORDS)
# Release 0.1.0 did not note which bundled model a folder was made with, so its models are known by digest.
_BUNDLED_IN_0_1_0 = {
    "e1e7b078befb": "ceph",
    "2bc1c0a91950": "face",
    "8a40d47d1087": "hand",
    "667d0fcf4ec5": "spine-ap",
    "68585c935be9": "spine-dxa",
}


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
    def __init__(self, job: Job, places: Places, folder: OutputFolder, progress: Progress) -> None:
        self.places, self.folder, self.progress, self.store = places, folder, progress, folder.store
        self.summary, self._histograms = Summary(places.output), Histograms()
        self.job = self._with_first_model(job)
        self.recipe, self.residuals = describe_model(self.job.model, job.model_name)
        self._study: Study | None = None

    @classmethod
    @contextmanager
    def opened(cls, job: Job, places: Places, progress: Progress) -> Iterator["Run"]:
        """Lock the output folder, make every refusal that can be made early, and list the files."""
        with open_output(places.output) as folder:
            run = cls(job, places, folder, progress)
            folder.bind(
                {
                    "model": digest(run.job.model),
                    "--all": job.every,
                    "--spacing": job.spacing_mm,
                    "--filter": job.filters,
                    "--overlays": bool(job.overlays),
                    "--key": bool(places.key),
                }
            )
            if places.key:
                folder.check_unedited(places.key)
            if places.dicom:
                claim_folder(places.dicom, folder.store)
            run._list_files()
            report_template()  # while the workers are still starting
            yield run

    def finish(self, workers: Workers, wide: bool, corrections: bool) -> Summary:
        self._annotate(workers)
        self._study = Study(self.places.root) if corrections else None
        if self.places.key:
            self._write_key(self.places.key, workers)
        self._write_tables(wide)
        self._write_report()
        if self.places.dicom:
            self._export_dicom(self.places.dicom, workers)
        return self.summary

    def _with_first_model(self, job: Job) -> Job:
        """A bundled model may have been replaced by an upgrade. One folder's results are all by one model."""
        first = self.store.fact("model")
        if first and first != job.model and job.model_name in bundled_models() and self.store.has_results():
            name = self.store.fact("bundled model") or _BUNDLED_IN_0_1_0.get(digest(first)[:12])
            self.summary.earlier_model = name == job.model_name and not Path(name).is_file()
        return replace(job, model=first) if self.summary.earlier_model else job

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
            store.set_fact("bundled model", self.job.model_name * (self.job.model_name in bundled_models()))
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
                outcome = Outcome([tasks.failed(file, outcome.cause)])
            elif outcome.skipped and asked_for_one:
                outcome = Outcome([tasks.failed(file, outcome.skipped)])
            self.store.save(file, source, outcome, with_path=not places.key)
        self.store.commit()

    def _write_key(self, key: Path, workers: Workers) -> None:
        """Read the headers afresh, so that nothing about a patient is ever stored but in the key."""
        total = self.store.count_rows()

        def files() -> Iterator[tuple[tuple[str, list[str]], str]]:
            for relative, images in groupby(self.store.images(), key=lambda image: image.relative):
                path = str(self.places.root / relative)
                yield (path, [frame_name(image.file, image.frame) for image in images]), path

        def tick(done: int) -> None:
            self.progress(done, max(total, 1), "Writing the key")

        with self.folder.publish(key) as table, table_writer(table, _KEY_COLUMNS) as add_row:
            for (path, images), values in workers.map(
                tasks.identify_file, files(), total, tick, ordered=True
            ):
                identity = ("",) * len(tasks.IDENTITY_KEYWORDS) if isinstance(values, Failure) else values
                for image in images:
                    add_row((image, printable(path), *identity))

    def _write_tables(self, wide: bool) -> None:
        def measured() -> Iterator[Measured]:
            objects = (each for image in self._merged("Writing the tables") for each in image.objects)
            for each, values in measure_objects(objects, self.recipe, self.residuals):
                self.summary.add(each)
                if not each.duplicate_of:
                    self._histograms.add(values)
                yield each, values

        output, publish = self.places.output, self.folder.publish
        write_tables(output, measured(), self.recipe, wide, with_model=True, publish=publish)
        with publish(output / names.SKIPPED) as table, table_writer(table, ("file", "reason")) as add_row:
            for file, reason in self.store.skipped():
                self.summary.skipped[reason] += 1
                if not self.places.key:  # The key lists only images, so these ids would say nothing.
                    add_row((file, reason))
        self.summary.problems = self._study.problems if self._study else []
        self.summary.left_out = self.store.count_unlisted()

    def _write_report(self) -> None:
        summary, job, recipe = self.summary, self.job, self.recipe
        report = RunReport(
            recipe=recipe,
            model_digest=digest(job.model)[:12],
            filter_keywords=[keyword for keyword, _ in job.filters],
            images=summary.images,
            duplicates=summary.duplicates,
            statuses=summary.statuses,
            causes=list(summary.causes.values()),
            skipped=summary.skipped,
            reviews=summary.reviews,
            histograms=self._histograms.in_order(),
            doubtful=summary.doubtful,
            overlay_of=partial(names.overlay_path, job.overlays) if job.overlays else None,
        )
        with self.folder.publish(self.places.output / names.REPORT) as path:
            write_report(path, report)

    def _export_dicom(self, folder: Path, workers: Workers) -> None:
        originals = (
            each for each in self._merged("Writing DICOM results") if not each.objects[0].duplicate_of
        )
        for file, cause in export_dicom(folder, self.places.root, originals, self.store, workers):
            self.summary.add_error(file, cause)

    def _merged(self, activity: str) -> Iterator[Stored]:
        """Every image's results, under people's labels."""
        total = self.store.count_rows()
        for done, image in enumerate(self.store.images()):
            if done % _REPORT_EVERY == 0:
                self.progress(done, total, activity)
            objects, name = image.objects, frame_name(image.relative, image.frame)
            if self._study:
                objects = self._study.merge_image(name, objects, self.recipe.point_names)
            if self.places.key:  # A reason is free text, which may name the patient.
                objects = [
                    replace(each, rejection="see the study") if each.rejection else each for each in objects
                ]
            yield image._replace(objects=objects)
