"""Pages from the templates. Each report extends `base.html`, and draws with the macros of `charts.html`."""

import re
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

import protovox
from protovox.report import charts, wording
from protovox.storage.text import counted


def render(template: str, **context: Any) -> str:
    """The page. All text is escaped, and what UTF-8 cannot hold is spelled out."""
    page = _environment().get_template(template).render(context)
    return page.encode(errors="backslashreplace").decode()


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("protovox.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # a template is compiled for one use, so this would only cost time
    )
    for function in (wording.number, wording.figure, wording.interval):
        environment.filters[function.__name__] = lambda *args, show=function: show(*args).replace("-", "−")
    environment.filters.update(counted=counted, with_code=with_code)
    environment.tests["known"] = wording.known
    environment.globals.update(charts=charts, version=protovox.__version__)
    return environment


def with_code(advice: str) -> Markup:
    """Advice with its `commands` and --options set as code."""
    return Markup(re.sub(r"`([^`]+)`|(--[a-z][a-z-]+)", r"<code>\1\2</code>", str(escape(advice))))
