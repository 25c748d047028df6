"""Expands a repro's `matrix` into its cells, in the order written."""

import itertools
import math
import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from recrash.spec.documents import Document, Location
from recrash.spec.fields import did_you_mean, listed
from recrash.spec.repro_schema import MatrixSection, ReproDocument, check_requirement
from recrash.system import PLATFORMS, platform_names

MAX_CELLS = 1000

Cell = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class _Choice:
    """One value of one axis."""

    axis: str
    label: str
    python: str | None = None
    packages: tuple[str, ...] = ()
    env: tuple[tuple[str, str], ...] = ()
    args: tuple[str, ...] = ()


def expand(repro: ReproDocument, document: Document) -> list[tuple[Cell, ReproDocument]]:
    matrix = repro.matrix
    if matrix is None:
        return [((), repro)]
    axes = list(_axes(matrix, document))
    _check(axes, matrix, document)
    cells = []
    for choices in itertools.product(*axes):
        cell = tuple((choice.axis, choice.label) for choice in choices)
        if not any(_selects(when, cell) for when in matrix.exclude):
            cells.append((cell, _varied(repro, matrix, choices, cell)))
    if not cells:
        raise document.error(("matrix", "exclude"), "every cell is excluded", "Exclude fewer.")
    return cells


def _axes(matrix: MatrixSection, document: Document) -> Iterator[list[_Choice]]:
    for key in document.value["matrix"]:
        if key not in matrix.model_fields_set:
            continue
        try:
            if key == "python":
                yield [_Choice(key, version, python=version) for version in matrix.python]
            elif key == "args":
                yield [_Choice(key, shlex.join(args) or "none", args=args) for args in matrix.args]
            elif key == "packages":
                yield from _package_axes(matrix.packages)
            elif key == "env":
                yield from _env_axes(matrix.env)
        except ValueError as error:
            problem, _, cure = str(error).rpartition(". ")
            raise document.error(("matrix", key), f"`matrix.{key}`: {problem}", cure) from None


def _texts(values: Any) -> list[str]:
    if not all(isinstance(value, str) for value in listed(values)):
        raise ValueError("it is nested too deep. Write {name: [value, value]}.")
    return [str(value) for value in listed(values)]


def _package_axes(given: dict[str, Any] | list[Any]) -> Iterator[list[_Choice]]:
    if isinstance(given, list):
        choices = [tuple(map(check_requirement, _texts(item))) for item in given]
        yield [_Choice("packages", " ".join(c) or "none", packages=c) for c in choices]
        return
    for name, versions in given.items():
        yield [_Choice(name, v, packages=(_pinned(name, v),)) for v in _texts(versions)]


def _pinned(name: str, version: str) -> str:
    if version == "latest":
        return check_requirement(name)
    return check_requirement(name + ("==" if version[:1].isalnum() else "") + version)


def _env_axes(given: dict[str, Any] | list[Any]) -> Iterator[list[_Choice]]:
    if isinstance(given, dict):
        for name, values in given.items():
            yield [_Choice(name, value, env=((name, value),)) for value in _texts(values)]
        return
    if not all(isinstance(item, dict) for item in given):
        raise ValueError("it is a list of something other than mappings. Write {NAME: [a, b]}.")
    choices = [tuple(zip(item, _texts(list(item.values())), strict=True)) for item in given]
    yield [_Choice("env", " ".join(map("=".join, env)) or "none", env=env) for env in choices]


def _check(axes: list[list[_Choice]], matrix: MatrixSection, document: Document) -> None:
    known: dict[str, list[str]] = {"platform": list(PLATFORMS)}
    for choices in axes:
        if not choices:
            raise document.error(("matrix",), "an axis has no values", "Fill it, or remove it.")
        axis, labels = choices[0].axis, [choice.label for choice in choices]
        if axis in known or len(set(labels)) < len(labels):
            raise document.error(("matrix",), f"`{axis}` repeats itself", "Give each value once.")
        known[axis] = labels
    if (size := math.prod(map(len, axes))) > MAX_CELLS:
        problem = f"the matrix has {size:,} cells"
        raise document.error(("matrix",), problem, f"Keep it to {MAX_CELLS:,}.")
    selectors: list[tuple[Location, Mapping[str, tuple[str, ...]]]] = [
        *((("matrix", "exclude", i), when) for i, when in enumerate(matrix.exclude)),
        *((("matrix", "cells", i, "when"), cell.when) for i, cell in enumerate(matrix.cells)),
    ]
    for location, when in selectors:
        for axis, values in when.items():
            if axis not in known:
                cure = did_you_mean(axis, list(known))
                raise document.error((*location, axis), f"`{axis}` is not an axis", cure)
            if unknown := [value for value in values if value not in known[axis]]:
                problem = f"`{axis}` is never {unknown[0]!r}"
                cure = f"Use one of: {', '.join(known[axis])}."
                raise document.error((*location, axis), problem, cure)


def _selects(when: Mapping[str, tuple[str, ...]], cell: Cell) -> bool:
    here = {axis: {value} for axis, value in cell} | {"platform": set(platform_names())}
    return all(here[axis].intersection(values) for axis, values in when.items())


def _varied(
    repro: ReproDocument, matrix: MatrixSection, choices: Iterable[_Choice], cell: Cell
) -> ReproDocument:
    for choice in choices:
        changes: dict[str, Any] = {
            "python": choice.python or repro.python,
            "packages": _overridden(repro.packages, choice.packages),
            "env": repro.env | dict(choice.env),
            "args": repro.args + choice.args,
        }
        repro = repro.model_copy(update=changes)
    for special in matrix.cells:
        if _selects(special.when, cell):
            changes = {
                "expect": special.expect or repro.expect,
                "packages": _overridden(repro.packages, special.packages),
                "env": repro.env | special.env,
                "exclude_newer": special.exclude_newer or repro.exclude_newer,
            }
            repro = repro.model_copy(update=changes)
    return repro


def _overridden(packages: tuple[str, ...], newer: tuple[str, ...]) -> tuple[str, ...]:
    def name(requirement: str) -> str:
        try:
            return canonicalize_name(Requirement(requirement).name)
        except InvalidRequirement:  # a path
            return requirement

    replaced = {name(requirement) for requirement in newer}
    return tuple(kept for kept in packages if name(kept) not in replaced) + newer
