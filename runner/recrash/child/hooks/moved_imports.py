"""Imports a project that is installed as editable from its copy in the view."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_copies: dict[str, str] = {}


def install(copies: dict[str, str]) -> None:
    _copies.update(copies)
    sys.path[:] = map(_moved, sys.path)
    # Installers either add to the path, or bring a finder that has the real paths in it.
    for finder in sys.meta_path:
        module = getattr(finder, "__module__", "")
        if hasattr(finder, "find_spec") and not module.startswith("_frozen_importlib"):
            _redirect_finder(finder)


def _moved(path: str) -> str:
    is_installed = "-packages" in path or path.startswith(sys.prefix + os.sep)
    for project, copy in _copies.items():
        if (path + os.sep).startswith(project + os.sep) and not is_installed:
            return copy + path[len(project) :]
    return path


def _redirect_finder(finder: Any) -> None:
    find = finder.find_spec

    def find_spec(*arguments: Any, **keywords: Any) -> Any:
        spec = find(*arguments, **keywords)
        if spec and spec.origin and _moved(spec.origin) != spec.origin:
            spec.origin = spec.loader.path = _moved(spec.origin)
            if isinstance(spec.submodule_search_locations, list):
                spec.submodule_search_locations[:] = map(_moved, spec.submodule_search_locations)
        return spec

    finder.find_spec = staticmethod(find_spec) if isinstance(finder, type) else find_spec
