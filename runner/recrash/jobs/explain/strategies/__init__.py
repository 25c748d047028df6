"""Every way in which `explain` looks for a cause: one row each.

A promise is about how many of 100 real flaky tests have such a cause, or 100 for a short check that
should come first. Where a factor has several rows, the first says how its leads are narrowed and
described.
"""

from dataclasses import replace
from functools import partial

from recrash.factors import BY_NAME
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.strategy import Strategy
from recrash.jobs.explain.engine.survey import CONCURRENCY, Use
from recrash.jobs.explain.strategies import (
    dates,
    deadlines,
    guard,
    inputs,
    leaks,
    order,
    pauses,
    races,
    results,
    settings,
)
from recrash.jobs.explain.strategies.sites import with_place

_OTHER_CODE = (Use.NATIVE, Use.PROCESSES)  # which the survey cannot see into
_TIMING = (Use.TIMER, Use.WAITS, *CONCURRENCY)


def _listed(factor: str, tries: str, promise: float, *needs: Use) -> Strategy:
    """The row of a factor whose listed settings are simply tried in turn."""
    row = Strategy(factor, tries, promise, settings.listed(BY_NAME[factor]), needs)
    return replace(row, describe=with_place) if BY_NAME[factor].site else row


def _follows_leftovers(case: Case) -> bool:
    return any(trial.attempt.on_leftovers and trial.failure for trial in case.baseline)


_pauses = partial(Strategy, "pause", needs=CONCURRENCY, sharpen=races.best_pause)
_orders = partial(
    Strategy, "test_order", sharpen=order.fewest_tests, describe=order.with_state_and_command
)

STRATEGIES = (
    Strategy(None, "the seeds of the attempts that failed", 100, settings.seeds_of_failures),
    Strategy(
        None,
        "it with nothing changed",
        6,
        settings.unchanged,
        is_suspected=settings.may_fail_by_itself,
        most_guesses=300,
    ),
    Strategy(None, "several settings at once", 4, settings.mixes),
    Strategy(None, "pins", 100, results.pins, of_results=True),
    _orders("the test twice", 100, order.twice),
    _orders(
        "the test after others",
        100,
        order.each_other_test,
        is_suspected=order.has_changed,
        says_more=True,
    ),
    _orders("other orders of the tests", 20, order.other_orders),
    Strategy(
        "random_seed", "random seeds", 18, settings.random_seeds, (Use.DRAWS,), describe=with_place
    ),
    _pauses("pauses where threads share state", 14, pauses.at_suspects),
    _pauses("pauses at single lines", 10, pauses.at_single_lines),
    _pauses("pauses at groups of lines", 8, pauses.at_groups_of_lines),
    _pauses(
        "calls that overlap",
        4,
        pauses.at_overlapping_calls,
        is_suspected=races.may_be_in_compiled_code,
    ),
    Strategy(
        "clock_delay",
        "a delay before it reads the clock",
        15,
        deadlines.single_delays,
        (Use.TIMER,),
        sharpen=deadlines.shortest_delay,
        describe=with_place,
    ),
    Strategy(
        "clock",
        "the edges of the calendar",
        5,
        dates.edges,
        (Use.CLOCK,),
        describe=dates.with_condition,
    ),
    Strategy("input", "parts of its input", 10, inputs.bad_inputs, is_suspected=inputs.reads_data),
    Strategy("leak", "to find what it piles up", 10, leaks.growth, is_suspected=leaks.runs_out),
    _listed("allocator", "other allocators", 2, Use.NATIVE),
    Strategy(
        "allocator",
        "the guard allocator",
        4,
        guard.bad_accesses,
        (Use.NATIVE,),
        is_suspected=guard.looks_corrupt,
        says_more=True,
    ),
    _listed("concurrency", "copies at once", 5, Use.SHARED, Use.WRITES, Use.PROCESSES),
    replace(
        _listed("leftover_state", "what an earlier execution leaves", 3, Use.WRITES),
        is_suspected=_follows_leftovers,
    ),
    _listed("cpu_load", "a busy machine", 3, *_TIMING, Use.NATIVE),
    _listed("thread_switching", "other turns among threads", 2, Use.THREADS),
    _listed("thread_count", "other numbers of CPUs", 2, Use.CPUS, Use.THREADS, *_OTHER_CODE),
    _listed("exit_timing", "a pause at exit", 2, Use.THREADS, Use.NATIVE),
    _listed("hash_seed", "hash seeds", 2),
    _listed("listing_order", "other orders of listings", 2, Use.LISTINGS),
    _listed("timezone", "other time zones", 2, Use.LOCAL_TIME, *_OTHER_CODE),
    _listed("locale", "other locales", 2, Use.LOCALE, Use.FILES, *_OTHER_CODE),
    _listed("gc", "the garbage collector", 2),
    _listed("source_edit", "an edit of its source", 1, Use.FILES),
    _listed("aslr", "fixed addresses", 1),
    _listed("op_determinism", "deterministic operations", 1, Use.NATIVE),
)
