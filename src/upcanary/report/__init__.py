"""Prints a `Summary`. Nothing here judges, and a server's text stays text in every format."""

from importlib import import_module

from upcanary.model.reports import Summary

FORMATS = ("terminal", "json", "markdown", "junit", "sarif", "html", "changelog")


def render(summary: Summary, format: str, *, verbose: bool = False) -> str:
    """The whole report, ending in a newline. Only terminal and markdown leave anything out without `verbose`."""
    module = import_module(f"{__name__}.{format}")
    text: str = module.render(summary, verbose) if format in ("terminal", "markdown") else module.render(summary)
    return text
