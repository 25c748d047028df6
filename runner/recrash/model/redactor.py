"""Hides secrets in whatever is stored, shown or sent, without changing a name or a program."""

from __future__ import annotations

import copy
import os
import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, TypeVar

from recrash.model.codec import map_text
from recrash.model.crash import Crash
from recrash.model.errors import BadInput
from recrash.model.patterns import regex
from recrash.model.repro import Repro, Step
from recrash.model.secret_pieces import SecretPieces
from recrash.model.secrets import HIDDEN, is_plain_word, is_random, is_secret, secrets_in

if TYPE_CHECKING:
    from recrash.model.attempt import Attempt, Place, Sighting, TestResult, Variables

T = TypeVar("T")

# In a program, a secret is replaced with the name of the variable that can restore it.
_PLACEHOLDER = regex(r"\[hidden:(\w+)\]")

_MOST_OF_AN_ATTEMPT = 50  # secrets learned from one attempt: each costs a search of its output


class Redactor:
    """Hides secrets in text and records.

    Knows the secrets in this process's variables, and learns more from each repro.
    """

    def __init__(self, private: Iterable[str] = ()) -> None:
        self._of_variables: dict[str, str] = {}  # a value -> the variable that holds it
        self._others: dict[str, str] = dict.fromkeys(private, "SECRET")
        self._plain_words: set[str] = set()  # hidden only in what a program prints
        self._within_variables: set[str] = set(self._others)
        self.learn_variables(os.environ)

    @property
    def values(self) -> list[str]:
        """The secrets that are hidden wherever they appear, the longest first."""
        return _longest_first({*self._within_variables, *self._others})

    def learn_variables(self, variables: Mapping[str, str]) -> None:
        for name, value in variables.items():
            parts = [value[found.start : found.end] for found in secrets_in(value)]
            if is_secret(name, value):
                # A value is also printed line by line, and through repr().
                parts += (value, repr(value)[1:-1], *value.splitlines())
            for part in (part for part in parts if len(part) >= 4):
                (self._plain_words if is_plain_word(part) else self._within_variables).add(part)
                self._of_variables.setdefault(value, name)

    def learn_text(self, text: str, is_python: bool = False) -> None:
        """Learn the secrets in a text, so that they are also hidden where they appear alone."""
        for start, end, name in secrets_in(text, is_python):
            if is_plain_word(value := text[start:end]):
                self._plain_words.add(value)
            elif len(value) >= 6:
                self._others.setdefault(value, name)

    def learn(self, repro: Repro) -> None:
        self.learn_variables(repro.env)
        for step in repro.steps:
            self.learn_text(step.code or "", is_python=True)
            self.learn_text(shlex.join([*step.command, *step.args]))
        for command in repro.setup:
            self.learn_text(command[-1])

    def hide(self, record: T) -> T:
        """Return a copy of some text or a record without secrets.

        It may hold names, so a secret that is only a plain word is not searched for.
        """
        values = self.values
        return map_text(record, lambda text: _without_secrets(text, values))

    def hide_code(self, source: str, is_python: bool = True) -> str:
        return _without_secrets(source, self.values, is_python)

    def hide_printed(self, text: str) -> str:
        """Return a program's output without secrets, even those that are plain words."""
        if not text:
            return text
        text = _without_secrets(text, self.values, is_printed=True)
        text = _hidden_at(text, _pieces_of(frozenset(self._plain_words)).spans(text, True))
        for word in self._plain_words:
            if word in text:  # but not where it is a part of a path or of a dotted name
                text = re.sub(rf"(?<![\w/.-]){word}(?![\w/-]|\.\w)", HIDDEN, text)
        return text

    def hide_variables(self, variables: Mapping[str, str]) -> dict[str, str]:
        return {k: HIDDEN if is_secret(k, v) else self.hide(v) for k, v in variables.items()}

    def hide_values(self, record: T) -> T:
        """Hide only the secrets of variables, in a record that another redactor will see too."""
        values = _longest_first(self._within_variables)
        return map_text(record, lambda text: _without_values(text, values)) if values else record

    def for_signing(self, crash: Crash) -> Crash:
        """Return the crash without the secrets of variables in its messages.

        Otherwise a token in a message would give a new signature each time that it is renewed.
        """
        values = _longest_first(self._within_variables)
        return (
            _with_messages(crash, lambda text: _without_values(text, values)) if values else crash
        )

    def hide_in_attempt(self, attempt: Attempt) -> Attempt:
        """Return the attempt without secrets. Its stacks hold only names, and stay as they are."""
        texts = (
            attempt.output,
            attempt.notes,
            attempt.reason,
            attempt.result,
            attempt.sightings,
            attempt.variables,
        )
        if not (attempt.crash or attempt.tests or any(texts)):
            return attempt
        return self._with_secrets_of(attempt)._hide_in_attempt(attempt)

    def _with_secrets_of(self, attempt: Attempt) -> Redactor:
        """Return a copy that also knows the secrets that appear whole in an attempt's evidence.

        For example, pytest prints a test's source with a token, and below it a shortened form of
        that token.
        """
        texts = [attempt.output, (attempt.crash and attempt.crash.message) or ""]
        texts += ("\n".join(each.lines) for each in attempt.excerpts)
        texts += (f"{name}={value}" for each in attempt.variables for name, value in each.values)
        found = {
            value: name
            for text in texts
            for start, end, name in secrets_in(text)
            if is_random(value := text[start:end])
        }
        knowing = copy.copy(self)
        knowing._others = dict([*found.items()][-_MOST_OF_AN_ATTEMPT:]) | self._others
        return knowing

    def _hide_in_attempt(self, attempt: Attempt) -> Attempt:
        crash, signature, hide = attempt.crash, attempt.signature, self.hide_printed
        return replace(
            attempt,
            crash=crash and _with_messages(crash, hide),
            signature=signature and replace(signature, title=self._title(signature.title, crash)),
            output=hide(attempt.output),
            notes=tuple(map(hide, attempt.notes)),
            reason=attempt.reason and hide(attempt.reason),
            tests=tuple(map(self._hide_in_test, attempt.tests)),
            suite=attempt.suite and self.hide_values(attempt.suite),
            state_changes=self.hide_values(attempt.state_changes),
            sightings=tuple(map(self._hide_in_sighting, attempt.sightings)),
            variables=tuple(map(self._hide_in_variables, attempt.variables)),
            excerpts=tuple(replace(e, lines=self._hide_lines(e.lines)) for e in attempt.excerpts),
            result=attempt.result and replace(attempt.result, text=hide(attempt.result.text)),
        )

    def _hide_lines(self, lines: tuple[str, ...]) -> tuple[str, ...]:
        together = self.hide_code("\n".join(lines)).split("\n")
        return tuple(together if len(together) == len(lines) else [HIDDEN] * len(lines))

    def _hide_in_variables(self, kept: Variables) -> Variables:
        values = (
            (name, HIDDEN if is_secret(name, value.strip("'\"")) else self.hide_printed(value))
            for name, value in kept.values
        )
        return replace(kept, values=tuple(values))

    def _hide_in_sighting(self, seen: Sighting) -> Sighting:
        def hidden(place: Place) -> Place:
            return replace(place, source=self.hide_code(place.source or ""))

        other = seen.other and hidden(seen.other)
        return replace(
            seen, place=hidden(seen.place), other=other, value=self.hide_printed(seen.value)
        )

    def _hide_in_test(self, test: TestResult) -> TestResult:
        crash, signature = test.crash, test.signature
        if not crash and "[" not in test.id:
            return test
        return replace(
            test,
            id=self.hide_values(test.id),  # a parameter may be a secret
            crash=crash and _with_messages(crash, self.hide_printed),
            signature=signature and replace(signature, title=self._title(signature.title, crash)),
        )

    def with_safe_names(self, repros: Sequence[Repro]) -> list[Repro]:
        """Return the repros without secrets in their names and variants.

        Cells that differ only in a secret are numbered, so that each keeps its own history.
        """
        numbers: dict[tuple[str, str], list[str]] = {}

        def label(repro: Repro, axis: str, value: str) -> str:
            shown = HIDDEN if is_secret(axis, value) else self.hide(value)
            if shown == value:
                return value
            seen = numbers.setdefault((repro.name, axis), [])
            seen += [] if value in seen else [value]
            return shown.replace(HIDDEN, f"[hidden {seen.index(value) + 1}]", 1)

        named = []
        for repro in repros:
            cell = tuple((axis, label(repro, axis, value)) for axis, value in repro.cell)
            variant = ", ".join(map("=".join, cell)) or repro.variant
            name = repro.name if repro.path else self._command_name(repro)
            plain = repro.plain_name if name == repro.name else None  # it is the whole command
            named.append(replace(repro, name=name, plain_name=plain, cell=cell, variant=variant))
        return named

    def hide_in_repro(self, repro: Repro, literals: bool = True) -> Repro:
        """Return the repro with placeholders for its secrets, which `with_secrets` fills again.

        Without `literals`, only the values of variables are hidden in its code and commands.
        """

        def step(one: Step) -> Step:
            words = self.hide_in_command((*one.command, *one.args), literals)
            return replace(
                one,
                code=one.code and self._with_placeholders(one.code, literals, is_python=True),
                command=words[: len(one.command)],
                args=words[len(one.command) :],
                edits=map_text(one.edits, lambda text: self._with_placeholders(text, literals)),
            )

        texts = ("description", "source", "packages", "fail_if_output", "fail_if_matches", "expect")
        return replace(
            repro,
            steps=tuple(map(step, repro.steps)),
            setup=map_text(repro.setup, lambda text: self._with_placeholders(text, literals)),
            env=self.hide_variables(repro.env),
            **{name: self.hide(getattr(repro, name)) for name in texts},
        )

    def hide_in_command(self, words: Sequence[str], literals: bool = True) -> tuple[str, ...]:
        hidden = []
        for before, word in zip(("", *words), words, strict=False):
            option, equals, value = word.partition("=")
            if not (equals and option.startswith("--")):
                option, equals, value = before, "", word
            start = option + equals if equals else ""
            is_given = option.startswith("--") and value[:1] != "-" and is_secret(option[2:], value)
            if value in self._of_variables and before and not os.path.exists(value):
                hidden.append(f"{start}[hidden:{self._of_variables[value]}]")
            elif literals and is_given and not value.startswith("[hidden"):
                hidden.append(f"{start}[hidden:{option[2:].replace('-', '_').upper()}]")
            else:
                hidden.append(self._with_placeholders(word, literals, is_python=before == "-c"))
        return tuple(hidden)

    def _command_name(self, repro: Repro) -> str:
        words = repro.steps[0].command
        hidden = without_placeholders(self.hide_in_command(words))
        return repro.name if hidden == words else shlex.join(hidden)

    def _title(self, title: str, crash: Crash | None) -> str:
        """Hide the secrets in a signature's title, unless it names a function and not a message."""
        is_named = crash and crash.culprit and title.endswith(crash.culprit)
        return title if is_named else self.hide_printed(title)

    def _with_placeholders(self, text: str, literals: bool, is_python: bool = False) -> str:
        for value in _longest_first(self._of_variables):
            if not is_plain_word(value):
                text = text.replace(value, f"[hidden:{self._of_variables[value]}]")
        for start, end, name in reversed(secrets_in(text, is_python) if literals else []):
            text = f"{text[:start]}[hidden:{name}]{text[end:]}"
        for value in self.values if literals else _longest_first(self._within_variables):
            text = text.replace(value, f"[hidden:{self._others.get(value, 'SECRET')}]")
        return text


def with_secrets(repro: Repro) -> Repro:
    """Return the repro as it was before it was hidden. Raises BadInput if a variable is not set."""

    def value(found: re.Match[str]) -> str:
        known = {**repro.env, **os.environ}.get(found[1], HIDDEN)
        if HIDDEN in known:
            problem = f"a secret in its code or its arguments was not kept, but {found[0]} is there"
            raise BadInput(problem, f"Set the variable {found[1]} to it.", repro.path or repro.name)
        return known

    steps, setup = map_text((repro.steps, repro.setup), lambda text: _PLACEHOLDER.sub(value, text))
    return replace(repro, steps=steps, setup=setup)


def without_placeholders(record: T) -> T:
    """Replace each placeholder with `[hidden]`, for a reader who does not have the variables."""
    return map_text(record, lambda text: _PLACEHOLDER.sub(HIDDEN, text))


def _longest_first(values: Iterable[str]) -> list[str]:
    return sorted(values, key=len, reverse=True)


@lru_cache(maxsize=16)
def _pieces_of(values: frozenset[str]) -> SecretPieces:
    return SecretPieces(values)


def _without_values(text: str, values: list[str]) -> str:
    """Return the text without these values, and without what is left of one that was cut short."""
    for value in values:
        text = text.replace(value, HIDDEN)
    return _hidden_at(text, _pieces_of(frozenset(values)).spans(text))


def _without_secrets(
    text: str, values: list[str], is_python: bool = False, is_printed: bool = False
) -> str:
    """Hide these values, and also the secrets that their place or shape gives away."""
    for value in values:
        text = text.replace(value, HIDDEN)
    recognised = (found[:2] for found in secrets_in(text, is_python, is_printed))
    return _hidden_at(text, (*recognised, *_pieces_of(frozenset(values)).spans(text, is_printed)))


def _hidden_at(text: str, spans: Iterable[tuple[int, int]]) -> str:
    pieces: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if start >= done:
            pieces += (text[done:start], HIDDEN)
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def _with_messages(crash: Crash, change: Callable[[str], str]) -> Crash:
    return replace(
        crash,
        message=crash.message and change(crash.message),
        notes=tuple(map(change, crash.notes)),
        cause=crash.cause and _with_messages(crash.cause, change),
        context=crash.context and _with_messages(crash.context, change),
        members=tuple(_with_messages(member, change) for member in crash.members),
    )
