"""Filling in templates. Every value is escaped for the template's language, since names come from users."""

from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup

from raytab.metrics.verdict import quote_columns, risk_title
from raytab.report.names import attack_title, risk_heading, role_title, with_attack_titles
from raytab.report.text import markdown, visible

_FILTERS = {
    "figure": lambda value: "–" if value is None or value != value else f"{value:.3f}",
    "bounds": lambda interval: "{:.3f}–{:.3f}".format(*interval),
    "percent": lambda share: f"{100 * float(share):.3g}%",
    "count": "{:,}".format,
    "risk_title": risk_title,
    "risk_heading": risk_heading,
    "attack_title": attack_title,
    "with_attack_titles": with_attack_titles,
    "role_title": role_title,
    "columns": quote_columns,
}


def render(template: str, **content: Any) -> bytes:
    """Fill in a template of HTML or, if its name ends in `.md.jinja`, of Markdown."""
    return _environment(template.endswith(".md.jinja")).get_template(template).render(content).encode()


@cache
def _environment(is_markdown: bool) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("raytab.report"),
        autoescape=not is_markdown,
        finalize=_for_markdown if is_markdown else _for_html,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= _FILTERS
    return environment


def _for_markdown(value: object) -> str:
    return markdown(str(value))


def _for_html(value: object) -> object:
    return value if isinstance(value, Markup) else visible(str(value))
