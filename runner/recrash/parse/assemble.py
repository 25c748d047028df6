"""Puts findings together: a reason, its signal and its stacks are one failure."""

from dataclasses import dataclass, replace
from itertools import pairwise

from recrash.model.crash import Crash, Kind, NativeFrame
from recrash.model.patterns import regex
from recrash.parse.finding import Finding, Role, Weight
from recrash.parse.symbols import demangle_within

MOST_FAILURES = 50

_NEAR, _FAR = 8, 150  # lines
_ABORTS = (None, "SIGABRT", "SIGTRAP", "SIGILL")
# A parent's report that its child died says less than the child did.
_SECOND_HAND = regex(
    r"ChildFailedError|BrokenProcessPool|TerminatedWorkerError|ProcessExitedException"
    r"|WorkerLostError|died with <Signals|DataLoader worker \(pid"
)
_WAITS = regex(
    r"futex|cond_(timed)?wait|cvwait|sem_\w*wait|lock_wait|mutexwait|nanosleep|sched_yield|waitpid"
    r"|pthread_\w*join|^_*(GI_+|libc_)?(e?p?poll|epoll_p?wait|p?select|syscall|recv|mach_msg\w*)$"
)
_C_LIBRARY = regex(r"lib(?:c|pthread)[.-]|linux-vdso|ld-musl")
# The kernel's way back from a handler has no symbol, so it gets none, or its neighbour's.
_TRAMPOLINES = (None, "killpg", "sigaction", "__sigaction", "__restore_rt")
_THROWERS = {
    "objc_exception_throw": Kind.OBJC_EXCEPTION,
    "cxa_throw": Kind.CPP_EXCEPTION,
    "assert_fail": Kind.CHECK,
    "assert_rtn": Kind.CHECK,
    "LogMessageFatal": Kind.CHECK,
    "malloc_printerr": Kind.MEMORY,
    "malloc_report": Kind.MEMORY,
}


@dataclass(slots=True)
class _Failure:
    crash: Crash
    role: Role
    weight: Weight
    end: int
    stack_weight: Weight = Weight.HINT


def assemble(findings: list[Finding]) -> tuple[Crash, ...]:
    failures: list[_Failure] = []
    for finding in sorted(findings, key=lambda finding: (finding.start, -finding.end)):
        if not (failures and _absorb(failures[-1], finding)):
            failures.append(_begin(finding))
    sure = [failure for failure in failures if failure.weight > Weight.HINT]
    telling = [failure for failure in failures if failure.role is not Role.DEATH]
    repeated = _logged_repeatedly(sure)
    ranked = sorted(
        sure or telling or failures,
        key=lambda each: (-each.weight, _kind_of(each) in repeated, -each.end),
    )
    self_printed = {each.crash.native_stack for each in findings if each.self_printed}
    crashes = dict.fromkeys(
        _without_handler(each.crash) if each.crash.native_stack in self_printed else each.crash
        for each in ranked
    )
    return tuple(_finished(crash) for crash in list(crashes)[:MOST_FAILURES])


def _kind_of(failure: _Failure) -> object:
    return failure.crash.type, failure.crash.python_stack


def _logged_repeatedly(failures: list[_Failure]) -> set[object]:
    """Return the exceptions that were logged again and again, while the program went on."""
    ends: dict[object, list[int]] = {}
    for failure in failures:
        if failure.role is Role.EXCEPTION:
            ends.setdefault(_kind_of(failure), []).append(failure.end)
    spread = ((kind, [b - a for a, b in pairwise(at)]) for kind, at in ends.items())
    return {kind for kind, gaps in spread if sum(gap > _FAR for gap in gaps) >= 3}


def _begin(finding: Finding) -> _Failure:
    crash, weight = finding.crash, finding.weight
    if finding.role is Role.STACK:
        return _Failure(crash, finding.role, Weight.HINT, finding.end, weight)
    if _SECOND_HAND.search(f"{crash.type} {(crash.message or '')[:300]}"):
        weight = min(weight, Weight.ASIDE)
    if (crash.type or "").endswith("PanicException"):
        crash = replace(crash, kind=Kind.PANIC)
    stack_weight = Weight.MARKED if crash.native_stack else Weight.HINT
    return _Failure(crash, finding.role, weight, finding.end, stack_weight)


def _absorb(failure: _Failure, finding: Finding) -> bool:
    """Merge a finding into the failure before it if it belongs there, and return whether it did."""
    distance = finding.start - failure.end
    if finding.role is Role.STACK:
        belongs = _take_stack(failure, finding, distance)
    elif finding.role is Role.DEATH:
        belongs = _take_death(failure, finding, distance)
    elif finding.role is Role.REASON:
        belongs = _take_reason(failure, finding, distance)
    else:
        belongs = _take_exception(failure, finding, distance)
    if belongs:
        failure.end = max(failure.end, finding.end)
    return belongs


def _take_stack(failure: _Failure, finding: Finding, distance: int) -> bool:
    is_marked = finding.weight >= Weight.MARKED
    if distance > (_NEAR if failure.role is Role.EXCEPTION else _FAR) and not is_marked:
        return False
    held, offered = failure.crash.native_stack, finding.crash.native_stack
    if (
        not held
        or finding.weight > failure.stack_weight
        or (len(offered) > len(held) and _starts_alike(held, offered))
    ):
        failure.crash = replace(failure.crash, native_stack=offered)
        failure.stack_weight = max(failure.stack_weight, finding.weight)
    return True


def _starts_alike(held: tuple[NativeFrame, ...], offered: tuple[NativeFrame, ...]) -> bool:
    """Tell whether the one frame that is held is among the innermost of a fuller stack.

    A debugger shows the innermost frame first and the whole stack on request.
    """
    names = [frame.function for frame in offered[:4]]
    return len(held) == 1 and held[0].function in names


def _take_death(failure: _Failure, finding: Finding, distance: int) -> bool:
    held, death = failure.crash, finding.crash
    if failure.role is Role.EXCEPTION:
        follows = death.signal == "SIGABRT" and distance < 3 and not death.python_stack
        belongs = distance < 0 or (follows and finding.weight > Weight.HINT)
    elif held.signal:
        is_again = bool(held.python_stack and death.python_stack)
        belongs = (death.signal in (None, held.signal) or distance < 3) and not is_again
    else:
        belongs = death.signal in _ABORTS or distance < _NEAR
    if not belongs or distance > _FAR or death.kind is Kind.EXIT:
        return False
    failure.crash = _filled(held, death)
    failure.weight = max(failure.weight, finding.weight)
    return True


def _take_reason(failure: _Failure, finding: Finding, distance: int) -> bool:
    held, reason = failure.crash, finding.crash
    if failure.role is Role.EXCEPTION:
        return distance < 0  # quoted in the exception's message
    if held.kind is Kind.SIGNAL:
        # A crash report names the signal first; and the system logs a kill after the shell.
        is_report = held.signal in _ABORTS and not (held.python_stack or held.native_stack)
        is_kill = held.signal == "SIGKILL" and reason.kind is Kind.MEMORY
        is_afterword = failure.role is Role.STACK and finding.weight is Weight.HINT
        if not (is_report or is_kill or is_afterword) or distance > 30:
            # A stray hint must not come between a death and its stack.
            return finding.weight is Weight.HINT < failure.weight and distance < _NEAR
        failure.crash, failure.role = _filled(reason, held), Role.REASON
    elif distance > _FAR:
        return False
    elif finding.weight is Weight.HINT or _is_aftermath(held, reason, distance):
        failure.crash = _filled(held, reason) if held.kind is reason.kind else held
    elif held.kind is reason.kind and (failure.weight is Weight.HINT or _same(held, reason)):
        failure.crash = _filled(reason, held)
    else:
        return False
    failure.weight = max(failure.weight, finding.weight)
    return True


def _is_aftermath(held: Crash, reason: Crash, distance: int) -> bool:
    return reason.kind is Kind.FATAL and held.kind in (Kind.PANIC, Kind.FATAL) and distance < 3


def _same(held: Crash, reason: Crash) -> bool:
    is_repeated = (held.message, held.source_file) == (reason.message, reason.source_file)
    return is_repeated and not held.signal


def _take_exception(failure: _Failure, finding: Finding, distance: int) -> bool:
    held, raised = failure.crash, finding.crash
    if (
        failure.role is Role.EXCEPTION
        and failure.weight is Weight.HINT
        and distance < _NEAR
        and not raised.type
    ):
        # It is cut short, and a line before it has named the error.
        failure.crash, failure.weight = _filled(held, raised), finding.weight
        return True
    if failure.role is Role.EXCEPTION:
        return distance < 0  # two readers saw one traceback
    if held.kind is Kind.PANIC and (raised.type or "").endswith("PanicException"):
        failure.crash = _filled(held, raised)
        return True
    # The interpreter and pybind11 print the exception that they died of.
    quotes_it = held.kind is Kind.FATAL or "error_already_set" in (held.type or "")
    if quotes_it and distance < 4 and not held.signal:
        failure.crash = replace(held, type=held.type or raised.type, context=raised)
        return True
    return distance < 0


def _filled(crash: Crash, other: Crash) -> Crash:
    return replace(
        crash,
        type=crash.type or other.type,
        message=crash.message or (other.message if other.kind is not Kind.SIGNAL else None),
        signal=crash.signal or other.signal,
        exit_code=crash.exit_code or other.exit_code,
        fault_address=other.fault_address if crash.fault_address is None else crash.fault_address,
        notes=crash.notes or other.notes,
        python_stack=crash.python_stack or other.python_stack,
        native_stack=crash.native_stack or other.native_stack,
    )


def _without_handler(crash: Crash) -> Crash:
    """Return the crash without the frames of the signal handler that printed its stack.

    A process can print its stack at a signal only from a handler, whatever that is called. So the
    frames inside the C library's trampoline are the handler's, and came after the fault.
    """
    stack = crash.native_stack
    if crash.kind is not Kind.SIGNAL or not crash.signal:
        return crash
    in_c = [bool(_C_LIBRARY.match(frame.module or "")) for frame in stack]
    for index, frame in enumerate(stack[:8]):
        if (frame.function or "").startswith(("_PyEval_", "PyEval_")):
            break
        if in_c[index] and frame.function in _TRAMPOLINES:
            # With no caller outside the C library, it starts a thread and is no trampoline.
            callers = zip(stack[index:], in_c[index:], strict=True)
            is_called = any(not is_c and each.function != "_start" for each, is_c in callers)
            return replace(crash, native_stack=stack[index:]) if is_called else crash
    return crash


def _finished(crash: Crash) -> Crash:
    kind = crash.kind
    if kind is Kind.SIGNAL and crash.signal in _ABORTS:
        names = " ".join(frame.function or "" for frame in crash.native_stack[:16])
        kind = next((shown for name, shown in _THROWERS.items() if name in names), kind)
    waits = any(_WAITS.search(frame.function or "") for frame in crash.native_stack[:2])
    if kind is Kind.SIGNAL and not crash.signal and waits:
        kind = Kind.TIMEOUT  # a backtrace of a live process
    return replace(
        crash,
        kind=kind,
        type=crash.type or crash.signal,
        message=crash.message and demangle_within(crash.message),
    )
