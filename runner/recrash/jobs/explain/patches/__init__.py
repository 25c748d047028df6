"""Proposes small edits for a cause, and proves one of them. Each kind is a function in `KINDS`."""

from recrash.jobs.explain.patches import (
    deadlines,
    draws,
    leftovers,
    races,
    restoring,
    small_fixes,
    sorting,
    waits,
)
from recrash.jobs.explain.patches.target import PatchKind

# In the order that they are tried. Each says for itself which causes it is for.
KINDS: tuple[PatchKind, ...] = (
    waits.wait_for_the_worker,
    waits.poll_the_condition,
    waits.join_new_threads,
    deadlines.raise_the_limit,
    deadlines.stop_the_clock,
    draws.seed_the_draw,
    draws.draw_more,
    draws.widen_the_bound,
    sorting.sort_the_source,
    sorting.compare_without_order,
    leftovers.undo_the_write,
    restoring.restore_what_leaks,
    leftovers.close_what_is_left_open,
    leftovers.ignore_stray_warnings,
    races.set_the_field_first,
    races.lock_the_check_and_the_act,
    small_fixes.bind_any_port,
    small_fixes.give_the_encoding,
    small_fixes.fill_with_zeros,
    small_fixes.read_the_clock_once,
)
