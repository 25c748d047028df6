"""Imports a format's renderer on demand, so that a table does not load the template engine."""

from importlib import import_module

from recrash.model.results import RunResult


def render_run(run: RunResult, format: str) -> str:
    module = "document" if format == "json" else format
    text: str = getattr(import_module(f"recrash.report.{module}"), f"render_{format}")(run)
    return text
