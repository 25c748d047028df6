"""A stored repro, made fit to run again."""

import contextlib
import os
import re
from dataclasses import replace
from pathlib import Path

from recrash.api.open_store import open_store
from recrash.model.config import Config, Targets
from recrash.model.errors import BadInput
from recrash.model.redactor import Redactor, with_secrets
from recrash.model.repro import Repro
from recrash.model.secrets import HIDDEN
from recrash.model.stored import Context, Role
from recrash.store import Database, Reader


def runnable_again(then: Context) -> Repro:
    """With its variables and its interpreter. Secret variables were not kept, and are inherited."""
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
    """The repro in its YAML file, secrets and all, if that still says the same."""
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


def stored_target(targets: Targets, config: Config) -> list[Repro]:
    """The repro behind a target that is no file, but an attempt's number or a signature's id."""
    typed = targets.paths[0] if len(targets.paths) == 1 and not targets.command else ""
    if not re.fullmatch("[0-9a-f]+", typed) or os.path.lexists(typed):
        return []
    if not Database.exists(config.results):
        return []
    with open_store(config) as database:
        reader = Reader(database)
        attempt = reader.find_attempt(typed)
        if not attempt and (signature := reader.find_signature(typed)):
            measured = (
                s for s in reader.series_with(signature.id)[::-1] if s.role is Role.MEASUREMENT
            )
            series = next((each.id for each in measured), None)
            return [runnable_again(reader.context(series))] if series else []
        return [runnable_again(reader.context(reader.attempt(attempt).series))] if attempt else []
