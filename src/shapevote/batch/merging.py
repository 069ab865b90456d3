"""Joining the folders of a run's shards into the folder that one run would have written."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from shapevote.batch import folder as names
from shapevote.batch.discovery import common_root, printable
from shapevote.batch.folder import OutputFolder, open_output
from shapevote.batch.key import KEY_COLUMNS, check_key, write_key
from shapevote.batch.options import Options
from shapevote.batch.outline_results import outline_paths
from shapevote.batch.outputs import Outputs
from shapevote.batch.places import check_outside, folder_digest, folder_with, keyed_folders
from shapevote.batch.store import open_store
from shapevote.batch.summary import Summary
from shapevote.core.errors import ShapevoteError
from shapevote.core.landmarks import frame_name
from shapevote.core.progress import Progress, ignore_progress
from shapevote.io.model_file import describe_model
from shapevote.io.reading import naming
from shapevote.io.spool import open_spool
from shapevote.io.table import read_table
from shapevote.study.folders import image_folder, is_batch_folder

_COPIED_FACTS = (
    "model",
    "bundled model",
    "model name",
    "point names",
    "spacing",
    "root",
    "first root",
    "listing",
)
_FACTS = ("settings", "finished", "reviewed", "exclusions", "root", "listing")

Paths = str | Path | Iterable[str | Path]


class _Shard(NamedTuple):
    path: Path
    options: Options
    facts: dict[str, Any]


def merge(
    folders: Paths,
    output: str | Path,
    *,
    key: str | Path | None = None,
    shard_keys: Paths = (),
    progress: Progress = ignore_progress,
) -> Summary | dict[str, Summary]:
    """Join output folders of `annotate` into `output`, without reading the images again.

    They are all the shards of one run, or else runs with the same settings over different images. Folders of
    several models give a summary for each model.

    Parameters
    ----------
    key : where to write the key of the merged folder
    shard_keys : the keys of keyed folders, which lead to the images and so to people's corrections
    """
    sources, keys, output = _paths(folders), _paths(shard_keys), Path(output).resolve()
    key = Path(key).resolve() if key else None
    check_outside(key, output)
    if not sources or output in sources:
        raise ShapevoteError("give the folders to merge, and another folder for the result")
    if key and not keys:
        raise ShapevoteError(f"{key}: is made from the keys of the shards; give each with --shard-key")
    groups = {name: _checked([each / name for each in sources], keys) for name in _subfolders(sources)}
    with ExitStack() as stack:
        targets = {name: stack.enter_context(open_output(output / name)) for name in groups}
        for target in targets.values():
            if target.store.has_results() and not target.store.fact("merged"):
                raise ShapevoteError(f"{target.path}: holds the results of another run; give a new folder")
        if key:
            check_key(key, list(targets.values()))
        summaries = {name: _join(groups[name], targets[name], keys, progress) for name in groups}
        if key:
            write_key(key, list(targets.values()), _key_rows(next(iter(targets.values())), keys))
    return summaries.get("") or summaries


def _paths(given: Paths) -> list[Path]:
    paths = [given] if isinstance(given, str | os.PathLike) else given
    return list(dict.fromkeys(Path(each).resolve() for each in paths))


def _subfolders(sources: Sequence[Path]) -> list[str]:
    """The models' subfolders, or just "" where there was one model."""
    with suppress(OSError):
        inner = {each.name for source in sources for each in source.iterdir() if is_batch_folder(each)}
        if inner and not any(map(is_batch_folder, sources)):
            return sorted(inner)
    return [""]


def _checked(paths: Sequence[Path], keys: Sequence[Path]) -> list[_Shard]:
    shards = []
    for path in paths:
        with open_store(path) as store:
            shards.append(_Shard(path, store.options, {name: store.fact(name) for name in _FACTS}))
    first = shards[0]
    for path, options, facts in shards:
        if not facts["finished"]:
            raise ShapevoteError(f"{path}: has not finished; run its `annotate` command again first")
        if differing := _settings(first).items() ^ _settings(_Shard(path, options, facts)).items():
            raise ShapevoteError(f"{path}: was made with a different {min(differing)[0]} than {first.path}")
        if options.shard and facts["listing"] != first.facts["listing"]:
            raise ShapevoteError(
                f"{path}: saw other files than {first.path} did; "
                "run every shard again, which reads only new files"
            )
        if options.keyed and facts["reviewed"] and not keys:
            raise ShapevoteError(f"{path}: has corrections, which only its key leads to; give --shard-key")
    if keys and not first.options.keyed:
        raise ShapevoteError(f"{first.path}: was made without a key")
    if first.options.shard:
        count, numbers = (
            first.options.shard[1],
            [each.options.shard[0] for each in shards if each.options.shard],
        )
        if absent := sorted(set(range(1, count + 1)) - set(numbers)):
            listed = ", ".join(map(str, absent[:10])) + ", …" * (len(absent) > 10)
            raise ShapevoteError(f"of the {count} shards, these are missing: {listed}")
    return shards


def _settings(shard: _Shard) -> dict[str, str]:
    """What all the folders must agree on, by the option that sets it."""
    options = shard.options
    return json.loads(shard.facts["settings"]) | {
        "--shard": str(options.shard and options.shard[1]),
        "--tags": str(options.tags),
        "--files-from": str(options.columns),
        "--masks": str(options.masks),
        "--labelme": str(options.labelme),
        "--wide": str(options.wide),
        "--no-corrections": str(options.corrections),
        "--exclude": shard.facts["exclusions"] if options.shard else "",
    }


def _join(
    shards: Sequence[_Shard], target: OutputFolder, keys: Sequence[Path], progress: Progress
) -> Summary:
    store, first, options = target.store, shards[0], shards[0].options
    roots = (
        [] if options.keyed else [image_folder((first if options.shard else each).path) for each in shards]
    )
    root = common_root(roots) if roots else _keyed_root(shards, keys)
    store.set_fact("merged", True)
    store.set_fact("finished", False)
    store.forget_files()
    # Before the results come in, since new options make a store forget its tags.
    paths = tuple(dict.fromkeys(path for each in shards for path in each.options.paths))
    store.set_options(msgspec.structs.replace(options, shard=None, paths=paths))
    exclusions = {}
    for number, shard in enumerate(shards):
        progress(number, len(shards), "Merging")
        prefix = (
            ""
            if not (root and roots) or roots[number] == root
            else f"{roots[number].relative_to(root).as_posix()}/"
        )
        if twice := store.take_in(shard.path, prefix, _COPIED_FACTS):
            raise ShapevoteError(f"{shard.path}: holds {twice}, as does another of the folders")
        for image, reasons in json.loads(shard.facts["exclusions"]).items():
            exclusions[printable(prefix) + image if prefix and not image.startswith("id-") else image] = (
                reasons
            )
        if options.overlays:
            _link_overlays(shard.path, target.path, printable(prefix))
        if options.masks or options.labelme:
            _copy_outlines(shard, target, printable(prefix))
    settings = {
        name: value for name, value in json.loads(first.facts["settings"]).items() if name != "--shard"
    }
    store.set_fact("settings", json.dumps(settings))
    store.set_fact("exclusions", json.dumps(exclusions))
    if root and not options.shard:
        store.set_fact("root", folder_digest(root))
    if root and options.keyed:
        store.take_paths(_keyed_paths(keys, root))
        if unknown := store.without_path():
            raise ShapevoteError(
                f"none of the keys given holds {unknown}; give every shard's with --shard-key"
            )
    target.remember_root(None if options.keyed else root)
    outputs = Outputs(target, root, progress)
    outputs.write_tables()
    return outputs.finish()


def _keyed_root(shards: Sequence[_Shard], keys: Sequence[Path]) -> Path | None:
    folders = (folder for key in keys for folder in keyed_folders(key))
    if shards[0].options.shard and (root := folder_with(shards[0].facts["root"], folders)):
        return root
    paths = (Path(row["path"]) for key in keys for row in read_table(key, KEY_COLUMNS[:2]))
    return common_root(paths) if keys else None


def _keyed_paths(keys: Sequence[Path], root: Path) -> Iterator[tuple[str, str]]:
    for row in (row for key in keys for row in read_table(key, KEY_COLUMNS[:2])):
        yield row["image"].partition("#")[0], Path(os.path.relpath(row["path"], root)).as_posix()


def _key_rows(target: OutputFolder, keys: Sequence[Path]) -> Iterator[list[str]]:
    with open_spool() as rows:
        for key in keys:
            table = read_table(key, KEY_COLUMNS[:2])
            rows.extend((row["image"], [row[column.lower()] for column in KEY_COLUMNS]) for row in table)
        for image in target.store.images():
            yield from rows[frame_name(image.file, image.frame)][:1]


def _copy_outlines(shard: _Shard, target: OutputFolder, prefix: str) -> None:
    """These are copied, not linked, since people may edit them."""
    with open_store(shard.path) as store:
        recipe = describe_model(store.fact("model"))[0]
        for image in store.stored_images():
            new = outline_paths(target.path, prefix + image, shard.options, recipe)
            for region, old in outline_paths(shard.path, image, shard.options, recipe).items():
                if old.is_file() and not target.write_unless_edited(new[region], old.read_bytes()):
                    raise ShapevoteError(f"{new[region]}: has been edited, so it is not overwritten")


def _link_overlays(source: Path, target: Path, prefix: str) -> None:
    """A link takes no room. An overlay is only ever replaced whole, so the two cannot change each other."""
    with open_store(source) as store:
        for image in store.stored_images():
            old = names.overlay_path(source / names.OVERLAYS, image)
            new = names.overlay_path(target / names.OVERLAYS, prefix + image)
            if old.is_file():
                with naming(new):
                    new.parent.mkdir(parents=True, exist_ok=True)
                    new.unlink(missing_ok=True)
                    try:
                        new.hardlink_to(old)
                    except OSError:
                        shutil.copyfile(old, new)
