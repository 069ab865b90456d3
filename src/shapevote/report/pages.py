"""The HTML pages, in which users' text stays text."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import minijinja


def render_page(template: str, filters: Mapping[str, Callable[..., str]], /, **values: Any) -> str:
    """Fill in a template of this folder. To it a named tuple is a plain list, so records are dataclasses."""
    # Jinja2 takes longer to compile the run's template than a run takes to annotate twenty films.
    environment = minijinja.Environment(
        filters={**filters, "thousands": "{:,}".format},
        auto_escape_callback=lambda _: "html",
        undefined_behavior="strict",
        trim_blocks=True,
        lstrip_blocks=True,
    )
    source = (Path(__file__).parent / template).read_text(encoding="utf-8")
    return environment.render_str(source, template, **values).lstrip()
