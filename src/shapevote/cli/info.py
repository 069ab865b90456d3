"""`shapevote info`."""

import click


@click.command()
@click.argument("subject", metavar="MODEL|IMAGE")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, which for a model holds its whole recipe.")
def info(subject: str, as_json: bool) -> None:
    """Describe a model, with its terms of use and accuracy, or an image."""
    import json

    from shapevote.report.model_text import as_text, describe_file

    facts = describe_file(subject)
    click.echo(json.dumps(facts, indent=2) if as_json else as_text(facts))
