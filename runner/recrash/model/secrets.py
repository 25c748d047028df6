"""Keeps the values of secret-looking environment variables out of whatever is kept or shown."""

import dataclasses
import re
from collections.abc import Mapping
from enum import Enum
from typing import Any, TypeVar, cast

T = TypeVar("T")

HIDDEN = "[hidden]"

_SECRET_NAME = re.compile(
    r"(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|APIKEY|COOKIE|WEBHOOK)S?(\d*$|_)"
    r"|(^|_)(KEY|PASS|PAT|AUTH|AUTHORIZATION|DSN)(\d*$|_)|_PWD$",
    re.IGNORECASE,
)
# Named like secrets, but they count things, or say where a secret is kept.
_HARMLESS_NAME = re.compile(
    r"(^|_)(MAX|MIN|NUM)_|_(SOCK|FILE|PATH|DIR|LEN|LENGTH|SIZE|COUNT)$", re.IGNORECASE
)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s]+)@")
# Switches, and the stand-in passwords of test setups. Hiding `test` would mangle every path and
# signature that has it, and so give the word away.
_ORDINARY = frozenset(
    {
        *("true", "false", "none", "null", "test", "tests", "testing", "dummy", "fake", "example"),
        *("root", "admin", "user", "guest", "local", "default", "password", "secret", "token"),
        *("postgres", "mysql", "redis", "mongo", "python"),
    }
)
_SHORTEST = 4  # anything shorter would be found all over harmless text


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _HARMLESS_NAME.search(name)


class Secrets:
    def __init__(self, *environments: Mapping[str, str]) -> None:
        values = set()
        for name, value in (item for variables in environments for item in variables.items()):
            values.update(_URL_PASSWORD.findall(value))
            if is_secret_name(name):
                # A value is also printed line by line, and through repr().
                values.update((value, repr(value)[1:-1], *value.splitlines()))
        telling = (v for v in values if len(v) >= _SHORTEST and v.lower() not in _ORDINARY)
        self._values = sorted(telling, key=len, reverse=True)

    @property
    def values(self) -> tuple[str, ...]:
        """The longest first."""
        return tuple(self._values)

    def hide(self, value: T) -> T:
        """A copy of some text or a record, without the secrets."""
        return cast(T, self._hide(value))

    def _hide(self, value: Any) -> Any:
        if value is None or isinstance(value, (Enum, int, float)):
            return value
        if isinstance(value, str):
            for secret in self._values:
                value = value.replace(secret, HIDDEN)
            return value
        if isinstance(value, tuple):
            return tuple(map(self._hide, value))
        if isinstance(value, Mapping):
            return {key: self._hide(item) for key, item in value.items()}
        names = (field.name for field in dataclasses.fields(value))
        return type(value)(**{name: self._hide(getattr(value, name)) for name in names})

    def __bool__(self) -> bool:
        return bool(self._values)


def hide_by_name(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: HIDDEN if is_secret_name(name) else value for name, value in variables.items()}
