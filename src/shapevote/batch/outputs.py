"""Everything that is written from a folder's store: the tables, the report and the record of the run."""

import datetime
import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec

from shapevote import __version__
from shapevote.analysis.measurement import Measured, measure_objects
from shapevote.batch import folder as names
from shapevote.batch.folder import OutputFolder
from shapevote.batch.store import Stored
from shapevote.batch.summary import Summary
from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import Landmarks, frame_name, split_frame
from shapevote.core.progress import Progress
from shapevote.io.model_file import describe_model
from shapevote.io.table import table_writer
from shapevote.report.run_report import RunReport, report_page
from shapevote.report.tally import Case, Tally
from shapevote.study.study import Study
from shapevote.study.tables import has_both_units, write_tables

RECORD_VERSION = 1
_EXCLUDER = "exclusion list"
_REPORT_EVERY = 100


class Outputs:
    """`root` leads to people's labels. It is None for keyed shards that are merged without their keys."""

    def __init__(self, folder: OutputFolder, root: Path | None, progress: Progress) -> None:
        self.folder, self.store, self._progress = folder, folder.store, progress
        self.options, self._exclusions = self.store.options, json.loads(self.store.fact("exclusions") or "{}")
        self.recipe, self.residuals = describe_model(self.store.fact("model"))
        self._study = Study(root) if root and self.options.corrections else None
        self._tally, self.summary = Tally(self.recipe), Summary(folder.path)

    def write_tables(self) -> None:
        def measured() -> Iterator[Measured]:
            for each, values in measure_objects(
                self._objects("Writing the tables"), self.recipe, self.residuals
            ):
                self.summary.add(each)
                self._tally.add(Case(each.cells["image_id"], each, values))
                yield each, values

        self._check_exclusions()
        output, publish, wide = self.folder.path, self.folder.publish, self.options.wide
        both = wide and self.store.has_both_units() and has_both_units(self._objects("Checking the units"))
        write_tables(output, measured(), self.recipe, wide, True, publish, self.store.columns, both)
        with publish(output / names.SKIPPED) as table, table_writer(table, ("file", "reason")) as add_row:
            for file, reason in self.store.skipped():
                self.summary.skipped[reason] += 1
                if not self.options.keyed:  # The key lists only images, so these ids would say nothing.
                    add_row((file, reason))
        self.summary.problems = self._study.problems if self._study else []
        self.summary.left_out = self.store.count_unlisted()
        self.summary.is_shard = bool(self.options.shard)

    def finish(self) -> Summary:
        """Write the report and the record, once the tables and any DICOM results have been written."""
        for file, image_id, cause in self.store.export_failures():
            self.summary.add_error(file, cause)
            self._tally.export_failures.add(cause, Case(image_id, Landmarks.blank(file, 0), ()))
        output, today = self.folder.path, datetime.date.today().isoformat()
        model = self.store.model_cells
        report = RunReport(
            # One of several models has a subfolder of its own name.
            name=f"{output.parent.name}/{output.name}" if output.name == model["model"] else output.name,
            date=today,
            recipe=self.recipe,
            model="{model} ({model_digest})".format_map(model),
            tally=self._tally,
            skipped=self.summary.skipped,
            filter_keywords=[keyword for keyword, _ in self.options.filters],
            keyed=self.options.keyed,
            overlay_of=partial(names.overlay_path, output / names.OVERLAYS)
            if self.options.overlays
            else None,
        )
        with self.folder.publish(output / names.REPORT) as path:
            path.write_text(report_page(report), encoding="utf-8")
        with self.folder.publish(output / names.RECORD) as path:
            path.write_bytes(msgspec.json.format(msgspec.json.encode(self._record(today))) + b"\n")
        self.store.set_fact("finished", True)
        self.store.commit()
        return self.summary

    def merged(self, activity: str) -> Iterator[Stored]:
        """Every image's results, under people's labels and exclusions."""
        total = self.store.count_rows()
        for done, image in enumerate(self.store.images()):
            if done % _REPORT_EVERY == 0:
                self._progress(done, total, activity)
            objects, name = image.objects, frame_name(image.relative, image.frame)
            if self._study:
                objects = self._study.merge_image(name, objects, self.recipe.point_names)
                if any(each.reader for each in objects):
                    self.store.set_fact("reviewed", True)
            if self._exclusions:
                objects = list(map(self._unless_excluded, objects))
            if self.options.keyed:  # A reason is free text, which may name the patient.
                objects = [
                    replace(each, rejection="see the study") if each.rejection else each for each in objects
                ]
            yield image._replace(objects=objects)

    def _objects(self, activity: str) -> Iterator[Landmarks]:
        return (each for image in self.merged(activity) for each in image.objects)

    def _unless_excluded(self, each: Landmarks) -> Landmarks:
        spellings = (each.image, each.cells["image_id"])
        for name in (*spellings, *(split_frame(name)[0] for name in spellings)):
            reasons = self._exclusions.get(name, {})
            if (reason := reasons.get(each.object) or reasons.get("")) and each.status != "error":
                model_points = each.points if each.model_points is None else each.model_points
                return replace(
                    each.emptied("review"), model_points=model_points, reader=_EXCLUDER, rejection=reason
                )
        return each

    def _check_exclusions(self) -> None:
        """A mistyped name would leave its image in. A shard knows only its own, so `merge` checks."""
        for name, reasons in () if self.options.shard else self._exclusions.items():
            objects = self.store.object_names(name, None) or self.store.object_names(*split_frame(name))
            if not objects or (unknown := reasons.keys() - {"", *objects}):
                what = f"the object {min(unknown)!r} of {name!r}" if objects else repr(name)
                raise ShapevoteError(
                    f"the exclusions name {what}, which is not in this run; give the `image` or "
                    "`image_id` of images.csv. The results are saved, so the corrected command will be quick"
                )

    def _record(self, date: str) -> dict[str, object]:
        summary = self.summary
        return {
            "version": RECORD_VERSION,
            "shapevote": __version__,
            "date": date,
            "model": {
                "name": self.store.model_cells["model"],
                "sha256": names.digest(self.store.fact("model")),
                "terms": self.recipe.terms,
            },
            "options": msgspec.to_builtins(self.options) | {"exclusions": len(self._exclusions)},
            "images": summary.images,
            "statuses": summary.statuses,
            "reviews": summary.reviews,
            "duplicates": summary.duplicates,
            "errors": summary.error_count,
            "skipped": dict(sorted(summary.skipped.items())),
        }
