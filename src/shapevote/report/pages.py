"""The templates of the HTML pages, in which users' text stays text."""

from collections.abc import Callable

import jinja2


def page_template(name: str, **filters: Callable[..., str]) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("shapevote.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(filters, thousands="{:,}".format)
    return environment.get_template(name)
