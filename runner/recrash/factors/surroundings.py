"""Turns the settings of factors into the surroundings that they ask of an attempt."""

from collections.abc import Mapping
from dataclasses import fields, replace

from recrash.factors.catalogue import FACTORS
from recrash.model.job import Surroundings
from recrash.model.repro import FactorSetting

_UNCHANGED = Surroundings()


def surroundings_for(settings: Mapping[str, FactorSetting]) -> Surroundings:
    """Return what these settings together ask of an attempt.

    Hooks are installed in the order of the list of factors, whatever the order of the settings.
    """
    whole = _UNCHANGED
    for factor in FACTORS if settings else ():
        if factor.name in settings:
            whole = merged(whole, factor.surroundings(settings[factor.name]))
    return whole


def allows_warm(settings: Mapping[str, FactorSetting]) -> bool:
    """Tell whether a fork can have these settings, though its parent started without them."""
    asked = surroundings_for(settings)
    return not asked.needs_a_fresh_interpreter and asked.at_startup() == _UNCHANGED


def merged(first: Surroundings, second: Surroundings) -> Surroundings:
    if first is _UNCHANGED or second == _UNCHANGED:
        return second if first is _UNCHANGED else first
    asked = {
        field.name: getattr(second, field.name)
        for field in fields(second)
        if getattr(second, field.name) != getattr(_UNCHANGED, field.name)
    }
    return replace(
        replace(first, **asked),
        env={**first.env, **second.env},
        hooks={**first.hooks, **second.hooks},
        cpus=min(filter(None, (first.cpus, second.cpus)), default=None),
    )
