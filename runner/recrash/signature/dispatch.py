"""Recognises the frames of any framework that only pass their caller's work on to an engine.

Every failure of a compiled graph or a query comes out of the same few functions, so those say
nothing about which bug it is. They are recognised by the words in their names, whatever package
they are in.
"""

import re
from dataclasses import replace
from itertools import takewhile

from recrash.model.patterns import regex
from recrash.signature.catalogue import catalogue
from recrash.signature.frames import SortedStack, Suspect

_PACKAGE = regex(r"(?:site|dist)-packages[/\\]++(\w++)")
_LAUNCHER = regex(r"[/\\](?:bin|Scripts)[/\\][^/\\]++$|__main__\.py$")


def without_dispatch(stack: SortedStack, error: str) -> SortedStack:
    """Move the blame to the caller of a package whose innermost function only dispatches."""
    while stack.suspects and error not in catalogue().python.local_errors:
        package = package_of(stack.suspects[0])
        if not package or not _dispatches(stack.suspects[0].name):
            break
        own = [package_of(each) == package for each in stack.suspects]
        count = len(list(takewhile(bool, own)))
        inside, callers = stack.suspects[:count], stack.suspects[count:]
        if not callers or _LAUNCHER.search(callers[0].path):
            break  # the package is the program itself
        skipped = (*stack.skipped, *(each.name for each in inside))
        stack = replace(stack, suspects=callers, skipped=skipped)
    return stack


def package_of(suspect: Suspect) -> str | None:
    """Return the installed package that a Python frame is in, or None."""
    return next(reversed(_PACKAGE.findall(suspect.path)), None)


def _dispatches(function: str) -> bool:
    rules = catalogue().python
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]++|[A-Z]++", function)]
    telling = [word for word in words if word not in rules.filler_words]
    return bool(telling) and all(word in rules.dispatch_words for word in telling)
