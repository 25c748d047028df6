"""The config's `notify` URLs, and the variables that fill them."""

import os
from collections.abc import Sequence

from recrash.model.patterns import regex

_VARIABLE = regex(r"\$\{(\w+)\}")
_SHORTEST_SECRET = 12  # a variable may also hold a port or a user's name


def variables_in(urls: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(name for url in urls for name in _VARIABLE.findall(url)))


def filled(url: str) -> str:
    return _VARIABLE.sub(lambda found: os.environ.get(found[1], "").strip(), url)


def private_values(urls: Sequence[str]) -> list[str]:
    """Return the filled URLs and their variables' values, which let anyone post as the user."""
    values = [*map(filled, urls), *(os.environ.get(name, "") for name in variables_in(urls))]
    return [text for text in values if len(text) >= _SHORTEST_SECRET]


def can_notify(urls: Sequence[str]) -> bool:
    """Tell whether any of the URLs has all of its variables set."""
    return any(all(map(os.environ.get, variables_in([url]))) for url in urls)
