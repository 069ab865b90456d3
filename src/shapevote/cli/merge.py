"""`shapevote merge`."""

import click

from shapevote.cli.annotate import finish


@click.command()
@click.argument("folders", metavar="DIR...", nargs=-1, required=True)
@click.option("-o", "--output", required=True, metavar="DIR", help="The folder for the joined results.")
@click.option(
    "--shard-key", "shard_keys", multiple=True, metavar="KEY.csv", help="A keyed shard's key. Repeatable."
)
@click.option("--key", metavar="KEY.csv", help="Write the key of the joined results here.")
def merge(folders: tuple[str, ...], output: str, shard_keys: tuple[str, ...], key: str | None) -> None:
    """Join the shards of an `annotate` run into the folder that one run would have written."""
    from shapevote.batch import merging
    from shapevote.cli.progress import progress_bar

    with progress_bar() as progress:
        summaries = merging.merge(folders, output, key=key, shard_keys=shard_keys, progress=progress)
    finish(summaries, output)
