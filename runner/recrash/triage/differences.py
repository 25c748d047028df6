"""Lists what differs between two series: their files, variables, packages and host."""

from collections.abc import Iterator, Mapping

from recrash.model.stored import Context

_ABSENT = "(none)"


def differences(before: Context, after: Context, hosts: tuple[str, str]) -> tuple[str, ...]:
    return tuple(_differences(before, after, hosts))


def _differences(before: Context, after: Context, hosts: tuple[str, str]) -> Iterator[str]:
    old, new = before.environment, after.environment
    if old and new and old.python and new.python:
        if old.version != new.version:
            yield f"python {old.version} → {new.version}"
        elif old.python != new.python and not (after.repro.packages or after.repro.python):
            yield f"interpreter {old.python} → {new.python}"
    was, now = before.provenance, after.provenance
    for name in sorted(was.files.keys() | now.files.keys()):
        if was.files.get(name) != now.files.get(name):
            how = "added" if name not in was.files else "changed"
            yield f"file {name} {how if name in now.files else 'removed'}"
    # Which modules an attempt gets as far as loading is a matter of luck.
    for name in sorted(was.modules.keys() & now.modules.keys()):
        if was.modules[name] != now.modules[name]:
            yield f"file {name} changed"
    if was.commit != now.commit:
        yield f"git commit {(was.commit or 'none')[:10]} → {(now.commit or 'none')[:10]}"
    variables = {**was.variables, **before.repro.env}, {**now.variables, **after.repro.env}
    yield from _changed("$", *variables)
    for name in sorted(was.variables_read.keys() & now.variables_read.keys()):
        states = was.variables_read[name], now.variables_read[name]
        if states[0] != states[1] and not any(name in shown for shown in variables):
            yield f"${name} " + ("is no longer set" if states[1] == "unset" else "changed")
    if before.repro.timeout != after.repro.timeout:
        yield f"timeout {before.repro.timeout:g} s → {after.repro.timeout:g} s"
    if hosts[0] != hosts[1]:
        yield f"host {hosts[0]} → {hosts[1]}"
    if old and new and old.python and new.python:  # last, as there may be hundreds
        yield from sorted(_changed("", old.packages, new.packages), key=lambda t: _ABSENT in t)


def _changed(prefix: str, old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[str]:
    for name in sorted(old.keys() | new.keys()):
        if old.get(name) != new.get(name):
            yield f"{prefix}{name} {old.get(name, _ABSENT)} → {new.get(name, _ABSENT)}"
