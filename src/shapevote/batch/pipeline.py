"""The steps of a run: list the files, annotate those not yet done, then write everything from the stores."""

import heapq
import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import groupby, islice
from pathlib import Path

from shapevote.batch import folder as names
from shapevote.batch import tasks
from shapevote.batch.dicom_results import claim_folder, export_dicom, result_paths
from shapevote.batch.discovery import find_listed, path_hash, printable, stable_id
from shapevote.batch.folder import OutputFolder, clear_partial_files, digest, open_output, own_names
from shapevote.batch.job import Failure, Job, JobModel, Outcome, Source, Work
from shapevote.batch.key import IDENTITY_KEYWORDS, check_key, write_key
from shapevote.batch.lists import Exclusions
from shapevote.batch.options import Options
from shapevote.batch.outline_results import export_outlines, outline_paths
from shapevote.batch.outputs import Outputs
from shapevote.batch.places import Places, folder_digest
from shapevote.batch.pool import Workers
from shapevote.batch.summary import Summary
from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import frame_name
from shapevote.core.progress import Progress
from shapevote.io.model_file import bundled_models, describe_model
from shapevote.io.table import read_table
from shapevote.search.warm_up import kernels_are_cached
from shapevote.study.folders import IMAGE_FOLDER, image_folder
from shapevote.study.tables import check_columns

_LISTED_AT_ONCE = 200
# Release 0.1.0 did not note which bundled model a folder was made with, so its models are known by digest.
_BUNDLED_IN_0_1_0 = {
    "e1e7b078befb": "ceph",
    "2bc1c0a91950": "face",
    "8a40d47d1087": "hand",
    "667d0fcf4ec5": "spine-ap",
    "68585c935be9": "spine-dxa",
}


@dataclass
class _Part:
    """One model's share of a run: its folder, and its folder of DICOM results.

    `moves_to` is the path from the root to its earlier root, where a sibling folder has joined the run.
    """

    model: JobModel
    folder: OutputFolder
    dicom: Path | None
    earlier_model: bool = False
    read_now: int = 0
    moves_to: str = ""


class Run:
    def __init__(
        self, job: Job, places: Places, options: Options, parts: list[_Part], progress: Progress
    ) -> None:
        self.job = replace(job, models=tuple(part.model for part in parts))
        self.places, self._options, self._parts, self._progress = places, options, parts, progress
        self._anchor, self._listing = places.root, ""

    @classmethod
    @contextmanager
    def opened(
        cls, job: Job, places: Places, options: Options, exclusions: Exclusions, progress: Progress
    ) -> Iterator["Run"]:
        """Lock the output folders, make every refusal that can be made early, and list the files."""
        for model in job.models:
            check_columns(describe_model(model.data, model.name)[0], (*options.columns, *options.tags))
        if options.masks and not any(describe_model(model.data)[0].regions for model in job.models):
            raise ShapevoteError("--masks needs a model with an outline that encloses a region")
        with ExitStack() as stack:
            parts = []
            for model in job.models:
                folder = stack.enter_context(open_output(places.output / model.subfolder))
                parts.append(_Part(model, folder, places.dicom and places.dicom / model.subfolder))
                _bind(parts[-1], job, options)
            if places.key:
                check_key(places.key, [part.folder for part in parts])
            run = cls(job, places, options, parts, progress)
            run._settle_root()
            run._list_files()
            for part in parts:
                run._plan(part, exclusions)
            yield run

    def finish(self, workers: Workers) -> list[Summary]:
        self._annotate(workers)
        for part in self._parts:
            self._read_tags(part, workers)
        if self.places.key:
            write_key(self.places.key, [part.folder for part in self._parts], self._key_rows(workers))
        return [self._write(number, part, workers) for number, part in enumerate(self._parts)]

    def _settle_root(self) -> None:
        """Keep an earlier root that holds everything. Note where a sibling folder has made it wider."""
        earlier = [self._earlier_root(part.folder) for part in self._parts]
        wider = [each for each in earlier if each and self.places.root.is_relative_to(each)]
        self.places = places = replace(self.places, root=min([self.places.root, *wider]))
        firsts = (places.earlier_root(part.folder.store.fact("first root")) for part in self._parts)
        # Ids are hashes of paths from the first root, so that they last.
        self._anchor = next(filter(None, firsts if places.key else ()), places.root)
        for part, before in zip(self._parts, earlier, strict=True):
            if before and before != places.root and before.is_relative_to(places.root):
                part.moves_to = before.relative_to(places.root).as_posix()

    def _earlier_root(self, folder: OutputFolder) -> Path | None:
        if not folder.store.has_results():
            return None
        if found := self.places.earlier_root(folder.store.fact("root")):
            return found
        if not (folder.path / IMAGE_FOLDER).is_file():
            return None
        # That path has its links resolved, and the root has not.
        remembered, root = image_folder(folder.path), self.places.root
        if remembered.is_relative_to(root.resolve()):
            return root / remembered.relative_to(root.resolve())
        return next((each for each in root.parents if each.resolve() == remembered), None)

    def _move_down(self, part: _Part) -> None:
        """Files move first, and moving them again does nothing, so a kill at any moment does no harm."""
        store, overlays, prefix = part.folder.store, part.folder.path / names.OVERLAYS, part.moves_to
        if part.dicom:
            for relative in store.stored_paths() if not self.places.key else self._keyed_below(prefix):
                before, after = (
                    result_paths(part.dicom, each) for each in (relative, f"{prefix}/{relative}")
                )
                for old, new in zip(before, after, strict=True):
                    names.move(old, new)
        if not self.places.key:
            for image in store.stored_images() if self._options.overlays else ():
                old, new = (
                    names.overlay_path(overlays, each) for each in (image, f"{printable(prefix)}/{image}")
                )
                names.move(old, new)
            recipe, output = describe_model(part.model.data)[0], part.folder.path
            for image in store.stored_images() if store.options.masks or store.options.labelme else ():
                moved = outline_paths(output, f"{printable(prefix)}/{image}", store.options, recipe)
                for region, old in outline_paths(output, image, store.options, recipe).items():
                    names.move(old, moved[region])
            part.folder.remove_tables()  # Their names would no longer lead to the images.
            store.move_down(prefix)
        store.set_fact("root", folder_digest(self.places.root))
        store.commit()

    def _keyed_below(self, prefix: str) -> Iterator[str]:
        key, folder = self.places.key, self.places.root / prefix
        for row in read_table(key, ["path"]) if key and key.is_file() else ():
            yield Path(os.path.relpath(row["path"], folder)).as_posix()

    def _list_files(self) -> None:
        places, shard = self.places, self._options.shard
        beside = [path for path in (places.key, places.dicom) if path]
        count = total_hash = 0

        def ours(folder: str) -> set[str]:
            return own_names(folder) | {path.name for path in beside if path.parent == Path(folder).resolve()}

        sources = find_listed(places.listed(), places.root, ours)
        while found := list(islice(sources, _LISTED_AT_ONCE)):
            self._progress(0, 1, f"Finding files: {count:,}")
            hashes = [path_hash(source.relative) for source in found]
            count, total_hash = count + len(found), total_hash + sum(hashes)
            if shard:
                found = [each for each, n in zip(found, hashes, strict=True) if n % shard[1] == shard[0] - 1]
            named = [(self._id_of(each) if places.key else printable(each.relative), each) for each in found]
            for part in self._parts:
                part.folder.store.take_listing(named)
        self._listing = f"{count} {total_hash:x}"

    def _id_of(self, source: Source) -> str:
        return stable_id(self.places.root, source, self._anchor)

    def _plan(self, part: _Part, exclusions: Exclusions) -> None:
        places, folder, store = self.places, part.folder, part.folder.store
        if places.file_list and (twice := store.listed_twice()):
            raise ShapevoteError(f"{places.file_list.path}: lists {twice} twice, with different values")
        prefix = f"{printable(part.moves_to)}/" if part.moves_to and not places.key else ""
        if store.has_results() and not store.knows_a_listed_image(prefix):
            raise ShapevoteError(
                f"{folder.path}: holds the results of other images than those under {places.root}; "
                "to add these, give the earlier paths as well, or else give another output folder"
            )
        if part.moves_to:
            self._move_down(part)
        part.read_now = store.plan()
        if self._options.overlays:
            clear_partial_files(folder.path / names.OVERLAYS)
            for image in store.outdated_images():
                folder.remove_overlay(image)
        store.set_fact("finished", False)
        store.drop_outdated()
        if store.fact("model") is None:
            model = part.model
            store.set_fact("model", model.data)
            store.set_fact("bundled model", model.name * (model.name in bundled_models()))
            store.set_fact("point names", json.dumps(describe_model(model.data)[0].point_names))
            store.set_fact("spacing", self.job.spacing_mm)
        if store.fact("model name") is None:
            store.set_fact("model name", describe_model(part.model.data)[0].name or part.model.label)
        store.set_options(self._options)
        # A keyed folder keeps no free text.
        reasons = {image: dict.fromkeys(each, "excluded") for image, each in exclusions.items()}
        store.set_fact("exclusions", json.dumps(reasons if places.key else exclusions))
        store.set_fact("reviewed", False)
        store.set_fact("listing", self._listing)
        store.set_fact("root", folder_digest(places.root))
        store.set_fact("first root", folder_digest(self._anchor))
        store.commit()
        folder.remember_root(None if places.key else places.root)

    def _annotate(self, workers: Workers) -> None:
        places, stores = self.places, [part.folder.store for part in self._parts]
        total = max(part.read_now for part in self._parts)
        only = places.sources[0] if len(places.sources) == 1 and not self.job.filters else None
        starting = "Starting" if kernels_are_cached() else "Compiling (first run only)"

        def tick(done: int) -> None:
            activity = (
                "Waiting for Dask workers" if not workers.slots() else "Annotating" if done else starting
            )
            # Commits happen only here, between files. A stop saves all that has come back.
            stopping = True
            try:
                self._progress(done, max(total, done, 1), activity)
                stopping = False
            finally:
                for store in stores:
                    store.commit(when_due=not stopping)

        for work, outcomes in workers.map(
            tasks.annotate_file, ((each, each) for each in self._todo()), total, tick
        ):
            if isinstance(outcomes, Failure):
                outcomes = [Outcome([tasks.failed(work.file, outcomes.cause)])] * len(work.models)
            for number, outcome in zip(work.models, outcomes, strict=True):
                if outcome.skipped and only and work.path == str(only):  # It was asked for by name.
                    outcome = Outcome([tasks.failed(work.file, outcome.skipped)])
                stores[number].save(work.file, work.source, outcome, with_path=not places.key)
        for store in stores:
            store.commit()

    def _todo(self) -> Iterator[Work]:
        """Each file once, with the models that have yet to see it."""

        def of_model(number: int) -> Iterator[tuple[bytes, int, str, Source]]:
            for file, source in self._parts[number].folder.store.todo():
                yield os.fsencode(source.relative), number, file, source

        for _, same in groupby(
            heapq.merge(*map(of_model, range(len(self._parts)))), key=lambda each: each[0]
        ):
            _, numbers, (file, *_), (source, *_) = zip(*same, strict=True)
            yield Work(str(self.places.root / source.relative), file, source, numbers, bool(self.places.key))

    def _read_tags(self, part: _Part, workers: Workers) -> None:
        """Read the headers of files that were annotated before these tags were asked for, or that failed."""
        store, root = part.folder.store, self.places.root
        for file, source in store.without_ids():
            store.set_id(file, file if self.places.key else self._id_of(source))
        total = store.plan_tags()
        work = ((file, (str(root / relative), self.job.tags)) for file, relative in store.without_tags())
        for file, values in workers.map(
            tasks.read_keywords, work, total, self._ticker(total, "Reading the tags")
        ):
            store.set_tags(file, ("",) * len(self.job.tags) if isinstance(values, Failure) else values)
            store.commit(when_due=True)
        store.commit()

    def _key_rows(self, workers: Workers) -> Iterator[tuple[str, ...]]:
        """Read the headers afresh, so that nothing about a patient is ever stored but in the key."""
        store = self._parts[0].folder.store
        total = store.count_rows()

        def files() -> Iterator[tuple[tuple[str, list[str]], tuple[str, Sequence[str]]]]:
            for relative, images in groupby(store.images(), key=lambda image: image.relative):
                path = str(self.places.root / relative)
                yield (
                    (path, [frame_name(each.file, each.frame) for each in images]),
                    (path, IDENTITY_KEYWORDS),
                )

        tick = self._ticker(total, "Writing the key")
        for (path, images), values in workers.map(tasks.read_keywords, files(), total, tick, ordered=True):
            identity = ("",) * len(IDENTITY_KEYWORDS) if isinstance(values, Failure) else values
            yield from ((image, printable(path), *identity) for image in images)

    def _write(self, number: int, part: _Part, workers: Workers) -> Summary:
        outputs, store = Outputs(part.folder, self.places.root, self._progress), part.folder.store
        outputs.write_tables()
        store.forget_export_failures()
        if part.dicom:
            images = outputs.merged("Writing DICOM results")
            originals = (each for each in images if not each.objects[0].duplicate_of)
            export_dicom(part.dicom, self.places.root, originals, store, workers, number)
        if self._options.labelme or (self._options.masks and outputs.recipe.regions):
            images = outputs.merged("Writing outlines")
            export_outlines(part.folder, self.places.root, images, outputs.recipe, workers, number)
        summary = outputs.finish()
        summary.read_now, summary.earlier_model = part.read_now, part.earlier_model
        return summary

    def _ticker(self, total: int, activity: str) -> Callable[[int], None]:
        return lambda done: self._progress(done, total, activity) if total else None


def _bind(part: _Part, job: Job, options: Options) -> None:
    """A bundled model may have been replaced by an upgrade. One folder's results are all by one model."""
    store, model = part.folder.store, part.model
    first = store.fact("model")
    if first and first != model.data and model.name in bundled_models() and store.has_results():
        name = store.fact("bundled model") or _BUNDLED_IN_0_1_0.get(digest(first)[:12])
        if name == model.name and not Path(name).is_file():
            part.model, part.earlier_model = replace(model, data=first), True
    settings = {
        "model": digest(part.model.data),
        "--all": job.every,
        "--spacing": job.spacing_mm,
        "--filter": job.filters,
        "--overlays": options.overlays,
        "--key": options.keyed,
    }
    part.folder.bind(settings | ({"--shard": options.shard} if options.shard else {}))
    if part.dicom:
        claim_folder(part.dicom, store)
