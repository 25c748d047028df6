"""Every way in which `explain` looks for a cause: one row each.

A promise is about how many of 100 real flaky tests have such a cause, or 100 for a short check that
should come first. Where a factor has several rows, the first says how its leads are narrowed and
described.
"""

from dataclasses import replace
from functools import partial

from recrash.factors import BUSY_PORT, BY_NAME, ENTROPY_SEED, RANDOM_SEED, TIME_SCALE
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.strategy import Strategy
from recrash.jobs.explain.engine.survey import CONCURRENCY, TIMING, Use
from recrash.jobs.explain.strategies import (
    checkpoints,
    dates,
    deadlines,
    draws,
    forks,
    garbage,
    guard,
    inputs,
    late_servers,
    leaks,
    nans,
    neighbours,
    order,
    parting,
    pauses,
    ports,
    races,
    rank_branches,
    results,
    settings,
    stalls,
    stray_warnings,
    waits,
)
from recrash.jobs.explain.strategies.sites import with_place

_OTHER_CODE = (Use.NATIVE, Use.PROCESSES)  # which the survey cannot see into


def _listed(factor: str, tries: str, promise: float, *needs: Use) -> Strategy:
    """Build the row of a factor whose listed settings are simply tried in turn."""
    row = Strategy(factor, tries, promise, settings.listed(BY_NAME[factor]), needs)
    return replace(row, describe=with_place) if BY_NAME[factor].site else row


def _follows_leftovers(case: Case) -> bool:
    return any(trial.attempt.on_leftovers and trial.failure for trial in case.baseline)


def _declares_no_result(case: Case) -> str | None:
    return None if case.experiment.repro.result else "it is for a declared result that differs"


def _why_source_edit_is_not_tried(case: Case) -> str | None:
    """Return why `source_edit` is left out, which is for a test with no known failure.

    Nobody saves a file during a CI job, and an edit would fail any test that reads source.
    """
    is_unasked = case.suite and not case.is_known
    return "in a test, it is only for a failure that is known to happen" if is_unasked else None


_pauses = partial(
    Strategy, "pause", needs=CONCURRENCY, sharpen=races.best_pause, describe=waits.with_remedy
)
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
    Strategy(None, "to see where attempts part", 4, parting.first_difference, is_last_resort=True),
    Strategy(
        "nan",
        "to find where NaN begins",
        100,
        nans.origins,
        (Use.NATIVE,),
        is_suspected=nans.has_nan,
    ),
    Strategy("ranks", "to find where the ranks part", 100, rank_branches.branches),
    Strategy("fork", "to find the fork", 100, forks.forks_without_threads),
    Strategy("checkpoint", "a kill in the middle of a write", 100, checkpoints.cut_writes),
    Strategy(None, "pins", 100, results.pins, of_results=True),
    _orders(
        "the test twice",
        100,
        order.twice,
        is_suspected=order.may_break_itself,
        is_last_resort=True,
        says_more=True,
    ),
    _orders(
        "the test after others",
        100,
        order.each_other_test,
        is_suspected=order.has_changed,
        says_more=True,
    ),
    _orders("other orders of the tests", 20, order.other_orders),
    Strategy(
        "random_seed",
        "random seeds",
        18,
        settings.seeds(RANDOM_SEED),
        (Use.DRAWS,),
        describe=draws.with_draw,
    ),
    Strategy(
        "entropy_seed",
        "other UUIDs and tokens",
        3,
        settings.seeds(ENTROPY_SEED),
        (Use.ENTROPY,),
        describe=draws.with_draw,
        most_guesses=500,
    ),
    _pauses("one stall, as on a busy machine", 6, stalls.short_stalls, needs=TIMING),
    _pauses("stalls around its sleeps and checks", 34, stalls.stalls_around_waits, needs=TIMING),
    _pauses("longer stalls", 6, stalls.long_stalls, needs=TIMING, is_last_resort=True),
    _pauses("a stall where it reads a clock", 100, deadlines.stalls_at_readings, needs=TIMING),
    _pauses("pauses where threads share state", 14, pauses.at_suspects),
    _pauses("pauses at single lines", 10, pauses.at_single_lines),
    _pauses("pauses with other threads ahead", 10, pauses.after_the_others, needs=(Use.THREADS,)),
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
        describe=deadlines.with_limit,
    ),
    Strategy(
        "late_server",
        "a server that answers late",
        4,
        late_servers.late_answers,
        (Use.CONNECTS,),
        is_suspected=late_servers.reaches_a_shared_server,
        sharpen=late_servers.with_limit,
        describe=waits.with_remedy,
        is_last_resort=True,
    ),
    Strategy(
        "time_scale",
        "a faster and a slower machine",
        10,
        settings.listed(TIME_SCALE),
        TIMING,
        unless=deadlines.why_time_scale_is_not_tried,
        sharpen=waits.with_guessed_remedy,
        describe=waits.with_remedy,
    ),
    replace(
        _listed("clock_resolution", "a coarse clock", 3, Use.TIMER),
        sharpen=settings.vague_unless_known,
        is_last_resort=True,
    ),
    Strategy(
        "busy_port",
        "a port that is taken",
        5,
        settings.listed(BUSY_PORT),
        (Use.BINDS,),
        sharpen=settings.vague_unless_known,
        describe=ports.with_port,
        is_last_resort=True,
    ),
    Strategy(
        "parallel_test",
        "tests on other workers",
        20,
        neighbours.shared_resource_inquiries,
        unless=neighbours.why_not,
    ),
    _listed("row_order", "other orders of rows", 5, Use.QUERIES),
    _listed("empty_arrays", "arrays that are not filled", 4, Use.ARRAYS),
    Strategy(
        "clock",
        "the edges of the calendar",
        5,
        dates.edges,
        (Use.CLOCK,),
        describe=dates.with_condition,
    ),
    Strategy("input", "parts of its input", 10, inputs.bad_inputs, is_suspected=inputs.reads_data),
    Strategy(
        "leak",
        "to find what it piles up",
        10,
        leaks.growth,
        is_suspected=lambda case: leaks.runs_out(case) or not case.suite,
        is_last_resort=True,
    ),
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
    _listed("cpu_load", "a busy machine", 3, *TIMING, Use.NATIVE),
    replace(
        _listed("thread_switching", "other turns among threads", 2, Use.THREADS),
        sharpen=waits.with_remedy_in_a_test,
        describe=waits.with_remedy,
    ),
    _listed("thread_count", "other numbers of CPUs", 2, Use.CPUS, Use.THREADS, *_OTHER_CODE),
    _listed("exit_timing", "a pause at exit", 2, Use.THREADS, Use.NATIVE),
    _listed("hash_seed", "hash seeds", 2),
    _listed("listing_order", "other orders of listings", 2, Use.LISTINGS),
    _listed("timezone", "other time zones", 2, Use.LOCAL_TIME, *_OTHER_CODE),
    _listed("locale", "other locales", 2, Use.LOCALE, Use.FILES, *_OTHER_CODE),
    _listed("gc", "the garbage collector", 2),
    Strategy(
        "gc",
        "what earlier tests leave",
        3,
        garbage.garbage_inquiries,
        is_suspected=garbage.warns,
        says_more=True,
    ),
    Strategy("gc", "a stray warning", 60, stray_warnings.inquiries),
    replace(
        _listed("source_edit", "an edit of its source", 1, Use.FILES),
        unless=_why_source_edit_is_not_tried,
    ),
    _listed("aslr", "fixed addresses", 1),
    replace(
        _listed("op_determinism", "deterministic operations", 1, Use.NATIVE),
        unless=_declares_no_result,
    ),
)
