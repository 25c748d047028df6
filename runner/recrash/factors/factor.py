"""The record of one factor, which holds all that the rest of recrash knows about it."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any

from recrash.model.attempt import Attempt
from recrash.model.job import Surroundings
from recrash.model.repro import FactorSetting


@dataclass(frozen=True)
class Pin:
    """How to hold a factor still, and what to say where results differ until it is."""

    setting: FactorSetting
    meaning: str
    advice: str
    is_last_resort: bool = False  # it is slow, or hides other causes


@dataclass(frozen=True)
class BlindSpot:
    """What a factor's hook cannot reach, so that the program may see two things that disagree."""

    # Settings that disagree with it at least as much as a given one, and are otherwise unlike it.
    further: Callable[[Any], tuple[FactorSetting, ...]]
    words: str  # why a failure that all of those bring on is not confirmed
    uses: tuple[str, ...] = ()  # names of the survey's uses that expose it; empty for any program


@dataclass(frozen=True)
class Factor:
    """One thing about an attempt's surroundings that can be pinned or stressed."""

    name: str
    accepts: str  # its settings, in words that follow "Give"
    read: Callable[[str], FactorSetting | None]  # from the text in YAML; None if it is no setting
    surroundings: Callable[[Any], Surroundings]
    phrase: Callable[[Any], str]  # a setting, in words that follow "with"
    meaning: str  # what it means if this factor is a cause
    advice: str
    # What explain tries, the likeliest to bring a failure on first.
    tries: tuple[FactorSetting, ...] = ()
    # Too costly to try first: it is for when the others are not enough.
    harshest: FactorSetting | None = None
    # Draws a random setting, for a factor with too many to list. explain tries these as well.
    draw: Callable[[Random], FactorSetting] | None = None
    hints: str = ""  # a pattern for the words in a crash that make it a suspect
    needs_python: bool = True  # it works through a hook alone
    slowdown: float = 1.0  # how many times as long an attempt may take
    # Every setting of it has side effects, so a setting is compared only with another, and never
    # with leaving the factor alone.
    own_control: bool = False
    # The outcome of one value shifts with whatever else is set.
    fragile: bool = False
    # Factors that would show the same effect if it were only a side effect of this one.
    rivals: tuple[str, ...] = ()
    # The setting that keeps executions from affecting each other.
    isolating: FactorSetting | None = None
    # The value that an attempt drew by itself, where that is recorded.
    recorded: Callable[[Attempt], FactorSetting | None] | None = None
    may_be_missing: bool = False  # a setting may not be installed, which only its hook notices
    # Whether one bug that it brings on may fail in several ways, as a race does.
    varies_symptoms: bool = False
    # The factor that would say the same as this one, and name the line too.
    vaguer_than: str | None = None
    delay: Callable[[Any], float] | None = None  # the seconds that a setting may add to an attempt
    site: str | None = None  # what it acts on, in words, if it can act at only some lines
    is_for_its_caller: bool = False  # a site in a library only does what the user's line asks
    refuses_servers: bool = False  # it repeats what must be unique on a server
    acts_at_exit: bool = False  # so its attempts must not skip the interpreter's teardown
    one_site_tells: bool = False  # many lines may each be enough, and any one is the answer
    pin: Pin | None = None
    # From a setting, others that load the same hook and should not have its effect.
    placebos: Callable[[Any], tuple[FactorSetting, ...]] | None = None
    blind_spot: BlindSpot | None = None
    takes_sites: bool = False  # a setting is a list, and `read` reads one item of it
    allows_repeats: bool = False  # in that list
