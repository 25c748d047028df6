"""Everything that is done to one attempt, as one value."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from functools import cached_property

from recrash.factors import BY_NAME, PAUSE, TEST_ORDER, Factor, surroundings_for
from recrash.factors.pauses import Pause, with_lines_moved
from recrash.model.attempt import Outcome
from recrash.model.job import StateProbe, Substitutes, Surroundings
from recrash.model.repro import FactorSetting, Step
from recrash.workspace.data_parts import Kept, Parts

Settings = Mapping[str, FactorSetting]
Sites = tuple[str, ...]  # the names of lines, as `child/shared/sites.py` gives them
Order = tuple[str, ...]  # a setting of the factor `test_order`


@dataclass(frozen=True)
class Split:
    """A factor's setting that acts only at some lines, with another setting at all the rest."""

    factor: str
    chosen: Sites | None = None  # None: every line
    other: object = None
    argument: object = None  # for that factor's code in the child
    own_lines: bool = False  # a draw in a library counts as its caller's
    allows_fork: bool = True


@dataclass(frozen=True)
class HiddenInputs:
    """A choice of an input's files or rows: an attempt sees only the `kept` ones."""

    name: str  # tells one way of dividing the input from another
    parts: Parts = field(compare=False)
    kept: Kept
    beside: HiddenInputs | None = None

    @property
    def substitutes(self) -> Substitutes:
        beside = self.beside.substitutes if self.beside else {}
        return {**beside, **self.parts.substitutes(self.kept)}


@dataclass(frozen=True)
class EditedFile:
    path: str  # the real one
    old: bytes = field(repr=False)
    new: bytes = field(repr=False)

    def line_now(self, line: int) -> int:
        """Return a line's number after the edit, or that of its replacement if it is gone."""
        old, new = ([each.strip() for each in text.splitlines()] for text in (self.old, self.new))
        for _, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
            if start < line <= end:
                return min(new_start + line - start, max(new_end, new_start + 1))
        return line


Edit = tuple[EditedFile, ...]


@dataclass(frozen=True)
class Treatment:
    """What is done to an attempt. The default changes nothing."""

    pairs: frozenset[tuple[str, FactorSetting]] = frozenset()  # factors, with their settings
    test: str | None = None  # the test whose outcome is the attempt's
    split: Split | None = None
    inputs: HiddenInputs | None = None
    edit: Edit = ()
    state: StateProbe | None = None
    ends_on: Outcome | None = None  # an order ends the first time that `test` has this outcome
    last_step: Step | None = None  # in the place of the repro's
    watch: tuple[tuple[str, object], ...] = ()  # hooks that only report, with their settings

    @cached_property
    def settings(self) -> Settings:
        """The settings by factor name, in the order of the list of factors."""
        given = dict(self.pairs)
        return {name: given[name] for name in BY_NAME if name in given}

    @cached_property
    def surroundings(self) -> Surroundings:
        """What its settings ask of an attempt."""
        return surroundings_for(self.settings)

    @property
    def factors(self) -> list[Factor]:
        return [BY_NAME[name] for name in self.settings]

    @property
    def order(self) -> Order:
        order = self.get(TEST_ORDER)
        return order if isinstance(order, tuple) else ()

    @cached_property
    def pause(self) -> Pause | None:
        entries = self.get(PAUSE)
        return Pause.of(entries) if isinstance(entries, tuple) else None

    @cached_property
    def is_only_settings(self) -> bool:
        """Whether it has only settings and a test, so that a repro file can describe it."""
        return self == Treatment(self.pairs, self.test)

    @cached_property
    def is_plain(self) -> bool:
        """Whether it changes nothing, other than to run one test alone."""
        alone = frozenset([(TEST_ORDER.name, (self.test,))])
        return self.is_only_settings and self.pairs in (frozenset(), alone)

    def get(self, factor: Factor) -> FactorSetting | None:
        return self.settings.get(factor.name)

    def plus(self, settings: Settings) -> Treatment:
        return replace(self, pairs=frozenset({**dict(self.pairs), **settings}.items()))

    def setting(self, factor: Factor, setting: FactorSetting | None) -> Treatment:
        """Return a copy with this setting of the factor. None removes the factor's setting."""
        others = frozenset(pair for pair in self.pairs if pair[0] != factor.name)
        return replace(self, pairs=others if setting is None else others | {(factor.name, setting)})

    def edited(self, edit: Edit) -> Treatment:
        """Return a copy for the edited program, with any pause moved along with its line."""
        entries = self.get(PAUSE)
        if not isinstance(entries, tuple):
            return replace(self, edit=edit)
        for file in edit:
            entries = with_lines_moved(entries, file.path, file.line_now)
        return replace(self.setting(PAUSE, entries), edit=edit)

    def watching(self, **hooks: object) -> Treatment:
        return replace(self, watch=tuple(hooks.items()))
