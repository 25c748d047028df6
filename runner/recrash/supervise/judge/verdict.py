"""Makes one crash out of how a step ended, what it printed and what was captured."""

import os
import signal
import tempfile
from dataclasses import dataclass, replace

from recrash import parse
from recrash.capture.evidence import Death, Stacks
from recrash.capture.forks import fork_notes
from recrash.capture.stacks import C_LIBRARY, INTERPRETER
from recrash.model.attempt import Thread, Variables
from recrash.model.codec import map_text
from recrash.model.crash import RAISED_AFTERWARDS, Crash, Kind, Rank
from recrash.model.errors import CannotRun
from recrash.model.text import one_line
from recrash.supervise.judge.collectives import waiting_ranks
from recrash.supervise.judge.exits import (
    check_that_it_ran,
    exit_code,
    failure_before_a_rerun,
    reason_for_exit,
    skip_reason,
)
from recrash.supervise.judge.ranks import ending_of, first_failure, rank_notes, rank_numbers
from recrash.supervise.judge.sites import site_of
from recrash.supervise.judge.waits import as_thread, is_idle_event_loop, lock_notes, stuck_task
from recrash.supervise.judge.workers import (
    death_note,
    fatal_deaths,
    harmless_death_notes,
    side_exceptions,
)
from recrash.supervise.observe.steps import SeenDeath, Steps
from recrash.supervise.process.launch import Place
from recrash.system import signal_name
from recrash.workspace.paths import is_installed

MAX_CHANGED_FILES = 10
MOST_FRAMES_WITH_VARIABLES = 12
# Runtimes print a reason before they end a process with these. Other faults come with no message.
ANNOUNCED = ("SIGABRT", "SIGILL", "SIGTRAP", None)


@dataclass(frozen=True)
class Finding:
    """A step's failure, with the evidence for it and how that was captured."""

    crash: Crash
    captured_by: str | None
    threads: tuple[Thread, ...] = ()
    variables: tuple[Variables, ...] = ()

    def explained(self, shortfall: str, fallback: str | None) -> "Finding":
        """Return the finding with a note on why its stacks are missing or second best, if so."""
        crash = self.crash
        if self.captured_by == "report":
            note = "the stack is from the system's crash report, which has no Python frames"
        elif self.captured_by == "core" and fallback:
            note = f"the stacks are from a core file, as {fallback}"
        elif self.captured_by == "output" and (crash.signal or crash.kind is Kind.TIMEOUT):
            note = f"no stacks were captured beyond what was printed: {shortfall}"
        else:
            return self
        return replace(self, crash=replace(crash, notes=(*crash.notes, note)))


@dataclass(frozen=True)
class Stop:
    """The supervisor's reason for ending an attempt: its time or its memory."""

    kind: Kind
    message: str
    stacks: Stacks | None = None


def judge(steps: Steps, stop: Stop | None = None) -> Finding | None:
    """Return the step's failure, or None if it has not failed.

    The first rule that finds something names the failure, so causes are listed before effects.
    """
    _check_the_hooks(steps)
    check_that_it_ran(steps)
    finding = (
        _first_rank(steps, stop)
        or _fault(steps)
        or (_stopped(stop) if stop and stop.kind is Kind.MEMORY else None)
        or _uncaught_exception(steps)
        or _killed(steps)
        or (_side_exception(steps) if not stop else None)
        or _exit_code(steps)
        or _forbidden_text(steps)
        or (_stopped(stop) if stop else None)
        or _rerun_test(steps)
    )
    return _complete(finding, steps, stop) if finding else None


def _check_the_hooks(steps: Steps) -> None:
    """Raise CannotRun if a hook failed, since the step then says nothing about the program."""
    for seen in steps.journal().sightings:
        if seen.kind == "hook failed":
            raise CannotRun(
                f"recrash's own hook failed, in {seen.place.file}: {one_line(seen.value, 200)}",
                "That says nothing of the program. Leave out the factor that the hook serves.",
            )


def side_notes(steps: Steps, crash: Crash | None) -> list[str]:
    """Return notes on what else went wrong in the step, besides `crash`."""
    seen = [("an exception was ignored", ignored) for ignored in steps.journal().unraisable]
    seen += [(f"{which} died of an exception", died) for which, died, _ in side_exceptions(steps)]
    notes = [
        f"{what}: {_in_brief(other)}"
        for what, other in seen
        if not crash or (other.type, other.message) != (crash.type, crash.message)
    ]
    return list(dict.fromkeys(notes + harmless_death_notes(steps)))


def _in_brief(crash: Crash) -> str:
    return one_line(": ".join(filter(None, (crash.type, crash.message))), 200)


def _signal(steps: Steps) -> int | None:
    return os.WTERMSIG(steps.status) if steps.status and os.WIFSIGNALED(steps.status) else None


def _first_rank(steps: Steps, stop: Stop | None) -> Finding | None:
    """Return the failure of the rank that failed first, if the job failed or timed out.

    A job that passes has recovered from whatever its ranks did.
    """
    has_failed = stop.kind is Kind.TIMEOUT if stop else steps.status
    if not (found := first_failure(steps) if has_failed else None):
        return None
    first, ranks = found
    finding = Finding(first.crash, first.captured_by, variables=first.variables)
    finding = finding_for_death(steps, first.death) if first.death else finding
    notes = (*rank_notes(first, ranks), *finding.crash.notes)
    return replace(finding, crash=replace(finding.crash, notes=notes, ranks=ranks))


def _fault(steps: Steps) -> Finding | None:
    return next((finding_for_death(steps, seen) for seen in fatal_deaths(steps)), None)


def finding_for_death(steps: Steps, seen: SeenDeath) -> Finding:
    death = seen.death
    name = signal_name(death.signal or 0)
    crash = _crash_for_signal(name, steps.printed_crashes(seen.printed))
    if crash.kind is Kind.SIGNAL and death.reported:
        reported = _crash_for_signal(name, (death.reported,))
        crash = replace(reported, python_stack=crash.python_stack)
    notes = () if death.pid == steps.pid else (death_note(death),)
    return _with_stacks(replace(crash, notes=crash.notes + notes), death)


def crash_from_core(death: Death, printed: tuple[Crash, ...]) -> Crash:
    return _with_stacks(_crash_for_signal(signal_name(death.signal or 0), printed), death).crash


def _crash_for_signal(name: str, printed: tuple[Crash, ...]) -> Crash:
    """Return the printed crash that fits this signal, or else a bare crash with its name.

    A traceback that was printed earlier is not the signal's cause.
    """
    for crash in printed:
        if crash.kind in (Kind.EXCEPTION, Kind.EXIT, Kind.TIMEOUT, Kind.OUTPUT):
            continue
        if crash.signal == name or (name in ANNOUNCED and crash.kind is not Kind.SIGNAL):
            is_named = crash.type is not None and crash.type != crash.signal
            return replace(crash, signal=name, type=crash.type if is_named else name)
    return Crash(Kind.SIGNAL, type=name, signal=name)


def _with_stacks(crash: Crash, death: Death) -> Finding:
    stacks = death.stacks
    crash = replace(
        crash,
        python_stack=stacks.python or crash.python_stack,
        native_stack=stacks.native or crash.native_stack,
        fault_address=crash.fault_address if death.fault_address is None else death.fault_address,
        notes=crash.notes + stacks.notes,
    )
    if block := stacks.block:
        # The code that discovered an earlier bad write is not to blame for it.
        native = block.allocated.native if block.setting_to_catch else crash.native_stack
        late = "the write was found later, so the native stack is of the block's allocation"
        crash = replace(
            crash,
            kind=Kind.MEMORY,
            message=f"{block.problem}: {block.access}",
            native_stack=native,
            notes=(*crash.notes, *([late] if block.setting_to_catch else [])),
            block=block,
        )
    return Finding(crash, stacks.source, stacks.threads, stacks.variables)


def _uncaught_exception(steps: Steps) -> Finding | None:
    uncaught = steps.journal().uncaught
    # An uncaught KeyboardInterrupt ends the interpreter with SIGINT.
    if uncaught is None or steps.status == 0 or _signal(steps) not in (None, signal.SIGINT):
        return None
    if (uncaught.type or "").endswith("PanicException"):  # only Rust's message says where
        panics = (crash for crash in steps.printed_crashes() if crash.kind is Kind.PANIC)
        if panic := next(panics, None):
            uncaught = replace(
                uncaught,
                source_file=panic.source_file,
                source_column=panic.source_column,
                native_stack=panic.native_stack,
            )
    return Finding(uncaught, "helper")


def _killed(steps: Steps) -> Finding | None:
    number = _signal(steps)
    if number is None:
        return None
    return Finding(_crash_for_signal(signal_name(number), steps.printed_crashes()), "output")


def _side_exception(steps: Steps) -> Finding | None:
    for which, crash, fails in side_exceptions(steps):
        if fails:
            return Finding(replace(crash, notes=(*crash.notes, f"raised in {which}")), "helper")
    return None


def _exit_code(steps: Steps) -> Finding | None:
    if exit_code(steps) is None or skip_reason(steps):
        return None
    crash = reason_for_exit(steps)
    for death, *_ in steps.deaths if crash.kind is not Kind.EXIT else ():
        if death.signal is None and _exited_from_the_failure(death, crash):
            return _with_stacks(crash, death)
    return Finding(crash, "output")


def _exited_from_the_failure(death: Death, printed: Crash) -> bool:
    """Tell whether the failing code called `exit` itself, so that its stack is worth keeping.

    The stack of an ordinary exit says nothing about the printed crash.
    """
    modules = (frame.module or "" for frame in death.stacks.native)
    caller = next((module for module in modules if not module.startswith(C_LIBRARY)), "")
    if printed.kind is Kind.EXCEPTION or caller.startswith(INTERPRETER):
        return False
    return bool(death.stacks.python) or caller.startswith(("libgnustep", "libobjc"))


def _forbidden_text(steps: Steps) -> Finding | None:
    if steps.forbidden_text is not None:
        return Finding(Crash(Kind.OUTPUT, message=steps.forbidden_text), "output")
    for match in filter(None, map(steps.lines.latest, steps.repro.fail_if_matches)):
        note = f"the last line that matches: {one_line(match.string, 300)}"
        return Finding(Crash(Kind.OUTPUT, message=match.re.pattern, notes=(note,)), "output")
    return None


def _rerun_test(steps: Steps) -> Finding | None:
    crash = failure_before_a_rerun(steps)
    return Finding(crash, "helper") if crash else None


def _stopped(stop: Stop) -> Finding:
    crash = Crash(stop.kind, message=stop.message)
    if stop.stacks is None:
        return Finding(crash, "output")
    return _with_stacks(crash, Death(0, None, None, None, stop.stacks))


def finding_for_ending(steps: Steps, stop: Stop | None) -> Finding:
    """Return the reason that a step's own process ended, whatever failed before that."""
    own = (
        finding_for_death(steps, seen)
        for seen in fatal_deaths(steps)
        if seen.death.pid == steps.pid
    )
    finding = next(own, None) or (_stopped(stop) if stop else _killed(steps))
    if not finding:
        last_words = (
            crash
            for crash in steps.printed_crashes()[:1]
            if not parse.summary_of_tests(steps.text())
        )
        finding = Finding(
            next(last_words, Crash(Kind.EXIT, message="pytest ended during the test")), "output"
        )
    return _complete(finding, steps, stop)


def placed(crash: Crash, steps: Steps) -> Crash:
    """Return the crash with its site, and without recrash's own folders and frames."""
    return _shortened(replace(crash, site=site_of(crash, steps.place.cwd)), steps.place)


def _complete(finding: Finding, steps: Steps, stop: Stop | None) -> Finding:
    finding = _with_waits(finding, steps)
    crash, threads = finding.crash, finding.threads
    notes = [*crash.notes, *_changed_sources(steps, crash)]
    notes += dict.fromkeys(map(death_note, steps.kills))
    raised = steps.journal().uncaught
    if raised and crash.signal and crash.kind is not Kind.PANIC and not crash.ranks:
        crash = replace(crash, context=raised)
        is_effect = any(not seen.had_raised for seen in fatal_deaths(steps)[:1])
        when = RAISED_AFTERWARDS if is_effect else "before that, the main thread had raised"
        notes.append(f"{when} {_in_brief(raised)}")
    if stop and stop.message != crash.message:
        notes.append(f"recrash killed the attempt, which was {stop.message}")
        threads = threads or (stop.stacks.threads if stop.stacks else ())
    if len(steps.repro.steps) > 1:
        notes.append(f"in step {steps.number + 1} of {len(steps.repro.steps)}")
    code = 0 if steps.status == 0 else exit_code(steps)
    code = crash.exit_code if crash.ranks and crash.kind is Kind.EXIT else code
    crash = replace(placed(crash, steps), exit_code=code, notes=tuple(notes))
    threads = tuple(_shortened_thread(thread, steps) for thread in threads)
    if crash.kind is Kind.TIMEOUT:
        ranks = () if steps.runs_tests() else _hung_ranks(threads, steps)
        crash = replace(crash, ranks=ranks, notes=(*fork_notes(threads), *crash.notes))
    return Finding(crash, finding.captured_by, threads, _variables(finding, steps))


def _hung_ranks(threads: tuple[Thread, ...], steps: Steps) -> tuple[Rank, ...]:
    told = steps.journal().ranks
    waiting = waiting_ranks(threads, told.numbers, told.collectives)
    ended = (
        Rank(number, pid, ending_of(steps.ends[pid]))
        for pid, number in rank_numbers(steps).items()
        if pid in steps.ends and waiting
    )
    by_number = {each.rank: each for each in (*ended, *waiting)}
    return tuple(by_number[number] for number in sorted(by_number))


def _with_waits(finding: Finding, steps: Steps) -> Finding:
    """Name a finding's threads, and for a hang add the locks and tasks that they wait on.

    A hung event loop is blamed on its stuck task.
    """
    crash, journal = finding.crash, steps.journal()
    threads = [
        replace(t, name=journal.thread_names.get(t.id or 0, t.name)) for t in finding.threads
    ]
    if crash.kind is not Kind.TIMEOUT:
        return replace(finding, threads=tuple(threads))
    crash = replace(crash, notes=(*crash.notes, *lock_notes(threads)))
    for at, thread in enumerate(list(threads)):
        tasks = journal.tasks.get(thread.id or 0, ())
        if tasks and is_idle_event_loop([call.python for call in thread.calls if call.python]):
            stuck = stuck_task(tasks) if thread.crashed else None
            threads[at] = replace(thread, crashed=False)
            threads += [as_thread(task, thread.pid, task is stuck) for task in tasks]
            crash = replace(crash, python_stack=stuck.stack, native_stack=()) if stuck else crash
    return replace(finding, crash=crash, threads=tuple(threads))


def _variables(finding: Finding, steps: Steps) -> tuple[Variables, ...]:
    """Return the variables of the two innermost frames, and of the repro's own frames."""
    stack = finding.crash.python_stack
    raised = () if finding.crash.ranks else steps.journal().variables  # a rank reports its own
    told = (each for each in reversed(raised) if each[0].frame in stack)
    every = [
        each for each in next(told, finding.variables) if steps.place.is_repro_frame(each.frame)
    ]
    kept = (v for n, v in enumerate(every) if n < 2 or not is_installed(v.frame.file or ""))
    shortened = (replace(each, frame=steps.place.shorten_frame(each.frame)) for each in kept)
    return tuple(shortened)[:MOST_FRAMES_WITH_VARIABLES]


def _changed_sources(steps: Steps, crash: Crash) -> list[str]:
    journal = steps.journal()
    changed = dict.fromkeys(journal.changed_since_loaded(), "after it was loaded")
    # For a process without the helper, only the time that the step began is known.
    suspects = [os.path.join(steps.place.cwd, f.file) for f in crash.python_stack if f.file]
    if not steps.has_helper:
        suspects += [path for path in steps.editor.made_while_running if path.endswith(".py")]
    for path in dict.fromkeys(map(os.path.normpath, suspects)):
        if not (steps.has_helper or path in journal.loaded) and _saved_during(steps, path):
            changed[path] = "while the process ran"
    notes = [
        f"{steps.place.shorten(os.path.normpath(path))} changed on disk {when}"
        for path, when in changed.items()
    ]
    return notes[:MAX_CHANGED_FILES]


def _saved_during(steps: Steps, path: str) -> bool:
    temporary = steps.repro.env.get("TMPDIR") or tempfile.gettempdir()
    if os.path.dirname(path) == temporary != steps.place.cwd:
        return False  # generated code, such as AutoGraph's
    try:
        saved = os.stat(path).st_ctime
    except (OSError, ValueError):
        return False
    return path in steps.editor.made_while_running or saved > steps.started


def _shortened(crash: Crash, place: Place) -> Crash:
    return replace(
        crash,
        python_stack=tuple(
            place.shorten_frame(f) for f in crash.python_stack if place.is_repro_frame(f)
        ),
        cause=crash.cause and _shortened(crash.cause, place),
        context=crash.context and _shortened(crash.context, place),
        members=tuple(_shortened(member, place) for member in crash.members),
        block=crash.block and map_text(crash.block, place.shorten),
        ranks=map_text(crash.ranks, place.shorten),
    )


def _shortened_thread(thread: Thread, steps: Steps) -> Thread:
    calls = tuple(
        replace(call, python=steps.place.shorten_frame(call.python)) if call.python else call
        for call in thread.calls
        if not call.python or steps.place.is_repro_frame(call.python)
    )
    return replace(thread, calls=calls)
