"""Rebuilds a stored repro so that it can run again."""

import contextlib
import os
import re
from dataclasses import replace
from pathlib import Path

from recrash.model.config import Config, Targets
from recrash.model.errors import BadInput
from recrash.model.redactor import Redactor, with_secrets
from recrash.model.repro import Repro
from recrash.model.secrets import HIDDEN
from recrash.model.stored import Context, Role
from recrash.store.reader import Reader


def runnable_again(then: Context) -> Repro:
    """Return the stored repro with its variables and interpreter.

    Secret variables are inherited.
    """
    repro, environment = then.repro, then.environment
    if "[hidden:" in repr((repro.steps, repro.setup)):
        written = as_written(repro)
        repro = replace(repro, steps=written.steps, setup=written.setup) if written else repro
    repro = with_secrets(repro)
    env = {**then.provenance.variables, **repro.env}
    repro = replace(repro, env={name: value for name, value in env.items() if HIDDEN not in value})
    chosen = repro.python or repro.packages or repro.requirements
    if environment and not chosen and os.path.exists(environment.python):
        return replace(repro, python=environment.python)
    return repro


def as_written(stored: Repro) -> Repro | None:
    """Return a stored repro as its YAML file has it, with its secrets, or None if that differs."""
    from recrash.spec.repro_file import read_repros

    if not (stored.path or "").lower().endswith((".yaml", ".yml")):
        return None
    with contextlib.suppress(BadInput):
        redactor, repros = Redactor(), read_repros(Path(stored.path or ""), Config())
        for repro in repros:
            redactor.learn(repro)
        for repro in redactor.with_safe_names(repros):
            hidden = redactor.hide_in_repro(repro)
            is_same = (hidden.steps, hidden.variant) == (stored.steps, stored.variant)
            if is_same and repro.env.keys() <= stored.env.keys():
                return repro
    return None


def stored_name(targets: Targets) -> str | None:
    """Return the only target, if it is no file and could be an attempt's or a signature's id."""
    typed = targets.paths[0] if len(targets.paths) == 1 and not targets.command else ""
    return typed if re.fullmatch("[0-9a-f]+", typed) and not os.path.lexists(typed) else None


def stored_repro(reader: Reader, name: str) -> Repro | None:
    """Return the repro of this attempt, or of the latest measurement with this signature."""
    if attempt := reader.find_attempt(name):
        return runnable_again(reader.context(reader.attempt(attempt).series))
    signature = reader.find_signature(name)
    latest_first = reader.series_with(signature.id)[::-1] if signature else ()
    measured = (each for each in latest_first if each.role is Role.MEASUREMENT)
    return next((runnable_again(reader.context(each.id)) for each in measured), None)
