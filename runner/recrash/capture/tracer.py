"""Follows every thread and process of an attempt, and reads one just before a fault ends it."""

import contextlib
import os
import signal
import struct
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from recrash.capture import ptrace
from recrash.capture.evidence import Death, Stacks
from recrash.capture.open_writes import files_being_written
from recrash.capture.ptrace import SignalInfo
from recrash.capture.snapshot import MACHINE, LiveMemory, Registers, Snapshot
from recrash.capture.stacks import StackReader
from recrash.system import FAULTS, read_proc, signal_name, status_field
from recrash.workspace.intercept.restart import has_not_begun

FREEZE_SECONDS = 5.0
# Each signal stops its thread for some 50 microseconds, so this many cost under 1% of that time.
_MOST_SIGNALS, REST_SECONDS = 500, 5.0
UNINTERRUPTIBLE_SECONDS = 0.1
_STOP_SIGNALS = (signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
_IGNORED_BY_DEFAULT = (signal.SIGCHLD, signal.SIGURG, signal.SIGWINCH)
_HANDLER_STACK_BYTES = 32 * 1024
_EXIT_GROUP = b"231" if MACHINE == "x86_64" else b"94"
_SVC = struct.pack("<I", 0xD4000001)


@dataclass(frozen=True)
class _Fault:
    info: SignalInfo
    registers: Registers


class Tracer:
    def __init__(
        self,
        on_death: Callable[[Death], None],
        on_exit: Callable[[int], None],
        has_last_words: Callable[[int], bool],
        wants_variables: bool = False,
        tracees_outlive_it: bool = False,
    ) -> None:
        """Create a tracer that reports to these callbacks.

        `has_last_words(pid)` says whether a failing exit follows a runtime's fatal message. If
        `tracees_outlive_it`, the tracer leaves nothing in them and costs them little.
        """
        self._is_a_guest = tracees_outlive_it
        self.resting: dict[int, float] = {}  # threads that get too many signals, and since when
        self.before_rest: Callable[[int], None] = lambda _: None  # while it is still stopped
        self._signals = (0.0, 0)  # when they began to be counted, and how many have come
        self._on_death, self._on_exit, self._has_last_words = on_death, on_exit, has_last_words
        self._wants_variables = wants_variables
        # Statuses that were collected while a process was being stopped, and still need handling.
        self.backlog: deque[tuple[int, int]] = deque()
        self._handled: dict[int, _Fault] = {}  # each thread's latest fault that had a handler
        self._dying: set[int] = set()
        self.awaiting_write: set[int] = set()
        # Threads that a signal has stopped. Traced, they would show a state that no parent expects.
        self.let_go: dict[int, tuple[bytes, float]] = {}  # with its count of waits then, and when

    def stopped(self, tid: int, status: int) -> None:
        """Handle a tracee's stop, and let it go on as it would have untraced."""
        event, number = status >> 16, os.WSTOPSIG(status)
        is_stopping = event == ptrace.EVENT_STOP and number in _STOP_SIGNALS
        if is_stopping or (event == 0 and number == signal.SIGSTOP):
            self.let_go[tid] = _voluntary_switches(read_proc(f"{tid}/status")), time.monotonic()
            ptrace.detach(tid, 0 if event else number)
            return
        if event == 0 and number not in FAULTS and self._is_a_guest and self._are_too_many():
            self.resting[tid] = time.monotonic()
            self.before_rest(tid)
            ptrace.detach(tid, number)
            return
        if event == ptrace.EVENT_EXIT:
            self._exiting(tid)
        elif event == 0 and number == signal.SIGTRAP and tid in self.awaiting_write:
            self.awaiting_write.remove(tid)
            ptrace.trap_writes(tid, None)
            number = 0
        elif event == 0 and number in FAULTS:
            self._faulted(tid, number)
        elif event == ptrace.EVENT_STOP or (event == 0 and _is_ignored(tid, number)):
            # Untraced, the thread would not have been woken, and epoll_wait would still wait.
            ptrace.restart_interrupted_call(tid)
        elif event == 0 and not self._is_a_guest:
            ptrace.restart_despite_handler(tid, has_not_begun)
        ptrace.resume(tid, 0 if event else number)

    def seize(self, tid: int) -> str | None:
        return ptrace.seize(tid, self._is_a_guest)

    def _are_too_many(self) -> bool:
        now, (since, count) = time.monotonic(), self._signals
        self._signals = (since, count + 1) if now - since < REST_SECONDS else (now, 1)
        return self._signals[1] > _MOST_SIGNALS

    def take_back(self, even_stopped: bool = False) -> None:
        """Trace again the threads that were let go, once they are continued or have rested."""
        for tid, (waits, since) in list(self.let_go.items()):
            status = read_proc(f"{tid}/status")
            # It runs for a moment before it stops.
            has_stopped = (
                _voluntary_switches(status) != waits or time.monotonic() - since > FREEZE_SECONDS
            )
            if even_stopped or (has_stopped and status_field(status, b"State") != b"T"):
                del self.let_go[tid]
                self.seize(tid)
        for tid, since in list(self.resting.items()):
            if even_stopped or time.monotonic() - since > REST_SECONDS:
                del self.resting[tid]
                self.seize(tid)

    def await_write(self, pid: int, tid: int, address: int) -> bool:
        """Keep a thread in `awaiting_write` until it writes there. Return False if impossible."""
        if MACHINE != "x86_64" or self._is_a_guest:
            return False
        self._stop_threads(pid, None)
        if ptrace.trap_writes(tid, address):
            self.awaiting_write.add(tid)
        return tid in self.awaiting_write

    def ended(self, pid: int) -> None:
        self._dying.discard(pid)

    def _faulted(self, tid: int, number: int) -> None:
        info, raw = ptrace.signal_info(tid), ptrace.registers(tid)
        if info is None or info.number != number:  # another thread is ending the process
            info = SignalInfo(number, None, None)
        status = read_proc(f"{tid}/status")
        masks = int(status_field(status, b"SigCgt"), 16) | int(status_field(status, b"SigIgn"), 16)
        pid = int(status_field(status, b"Tgid"))
        # gVisor does not say which signals are caught. There, the process's end shows it.
        if masks >> number - 1 & 1 or (pid and b"\nSigCgt:" not in status):
            if raw and not self._is_passed_on(tid, info, pid):
                self._handled[tid] = _Fault(info, Registers.unpack(raw))
        elif pid and pid not in self._dying:
            self._dying.add(pid)
            self._capture(pid, tid, info)

    def _is_passed_on(self, tid: int, info: SignalInfo, pid: int) -> bool:
        """Tell whether a handler raised a real fault's signal again, for the handler before it."""
        first = self._handled.get(tid)
        return bool(first and first.info.sender is None and info.sender == pid)

    def _exiting(self, tid: int) -> None:
        self._on_exit(tid)
        status = ptrace.exit_status(tid)
        if status and os.WIFEXITED(status) and _system_call(tid) == _EXIT_GROUP:
            pid = int(status_field(read_proc(f"{tid}/status"), b"Tgid"))
            if pid not in self._dying and (tid in self._handled or self._has_last_words(pid)):
                self._capture(pid, tid, None)
        elif status in (signal.SIGKILL, signal.SIGTERM):
            self._killed(tid, status)
        elif status and (fault := self._handled.get(tid)) and status & 0x7F == fault.info.number:
            pid = int(status_field(read_proc(f"{tid}/status"), b"Tgid"))
            if pid not in self._dying:
                self._dying.add(pid)
                self._capture(pid, tid, fault.info)
        self._handled.pop(tid, None)

    def _killed(self, tid: int, number: int) -> None:
        """Report a process that SIGKILL or SIGTERM is ending.

        The kernel ends the other threads at once, so only the main one is read. SIGTERM is a usual
        way to end, and is reported only in the middle of a write.
        """
        status = read_proc(f"{tid}/status")
        if int(status_field(status, b"Tgid")) != tid:
            return
        writing = tuple(files_being_written(tid))
        if number == signal.SIGTERM and not writing:
            return
        name, stacks = status_field(status, b"Name").decode("utf-8", "replace"), Stacks("ptrace")
        if raw := ptrace.registers(tid):
            with contextlib.closing(LiveMemory(tid)) as memory:
                registers = {tid: Registers.unpack(raw)}
                snapshot = Snapshot(
                    tid, memory.address_space(), memory.read, registers, {tid: name}
                )
                with StackReader(snapshot) as reader:
                    stacks = Stacks("ptrace", python=reader.threads({})[0].python)
        self._on_death(Death(tid, name, number, None, stacks, writing=writing))

    def _capture(self, pid: int, tid: int, fatal: SignalInfo | None) -> None:
        with self.frozen(pid, tid) as snapshot, StackReader(snapshot) as reader:
            death = self._read_death(reader, tid, fatal)
        if fatal:
            # The other threads stay stopped, so that none can exit before the signal lands.
            self.backlog = deque(
                (other, status)
                for other, status in self.backlog
                if other not in snapshot.registers or status >> 16 == ptrace.EVENT_EXIT
            )
        if death:
            self._on_death(death)

    def _read_death(self, reader: StackReader, tid: int, fatal: SignalInfo | None) -> Death | None:
        snapshot = reader.snapshot
        registers = snapshot.registers.get(tid, Registers())
        fault = _Fault(fatal, registers) if fatal else None
        handled = self._handled.get(tid)
        if handled and _still_handling(reader, registers, handled):
            if not fatal or fatal.number != handled.info.number:
                ending = signal_name(fatal.number) if fatal else "an exit code"
                reader.notes.append(
                    f"a handler took the signal, and ended the process with {ending}"
                )
            fault, registers = handled, handled.registers
        elif not fatal and not self._has_last_words(snapshot.pid):
            return None
        if fault and fault.info.sender not in (None, snapshot.pid):
            reader.notes.append("another process sent the signal")
        reader.snapshot = replace(snapshot, registers={**snapshot.registers, tid: registers})
        address = fault.info.address if fault else None
        stacks = reader.death(tid, reader.unwinder.frames(registers), address)
        number = fault.info.number if fault else None
        return Death(snapshot.pid, snapshot.names.get(snapshot.pid), number, address, stacks)

    @contextlib.contextmanager
    def frozen(self, pid: int, stopped: int | None = None) -> Iterator[Snapshot]:
        """Stop every thread and yield a snapshot. They go on when the backlog is handled."""
        registers = self._stop_threads(pid, stopped)
        names = {
            tid: read_proc(f"{pid}/task/{tid}/comm").decode("utf-8", "replace").strip()
            for tid in registers
        }
        with contextlib.closing(LiveMemory(stopped or next(iter(registers), pid))) as memory:
            space = memory.address_space()
            yield Snapshot(pid, space, memory.read, registers, names, None, self._wants_variables)

    def _stop_threads(self, pid: int, stopped: int | None) -> dict[int, Registers]:
        try:
            tids = sorted(map(int, os.listdir(f"/proc/{pid}/task")), key=lambda t: (t != pid, t))
        except OSError:
            return {}
        self.take_back(even_stopped=True)
        held = {tid for tid, _ in self.backlog}
        if stopped and ptrace.registers(stopped):
            held.add(stopped)
        began = time.monotonic()
        for tid in [tid for tid in tids if tid not in held and ptrace.interrupt(tid)]:
            self._wait_for_stop(tid, began)
        return {tid: Registers.unpack(raw) for tid in tids if (raw := ptrace.registers(tid))}

    def _wait_for_stop(self, tid: int, began: float) -> None:
        while True:
            try:
                waited = os.waitpid(tid, os.WNOHANG | ptrace.WAIT_FOR_THREADS_TOO)
            except ChildProcessError:
                return
            if waited[0]:
                self.backlog.append(waited)
                return
            state = status_field(read_proc(f"{tid}/status"), b"State")
            patience = UNINTERRUPTIBLE_SECONDS if state == b"D" else FREEZE_SECONDS
            if state in (b"Z", b"X", b"0") or time.monotonic() - began > patience:
                return
            time.sleep(0.0001)


def _voluntary_switches(status: bytes) -> bytes:
    return status_field(status, b"voluntary_ctxt_switches")


def _is_ignored(tid: int, number: int) -> bool:
    status = read_proc(f"{tid}/status")
    caught, ignored = (
        int(status_field(status, mask), 16) >> number - 1 & 1 for mask in (b"SigCgt", b"SigIgn")
    )
    return bool(ignored) or (number in _IGNORED_BY_DEFAULT and not caught)


def _system_call(tid: int) -> bytes:
    """Return the number of the system call that a stopped thread is in, or -1."""
    return read_proc(f"{tid}/syscall").partition(b" ")[0]


def was_running(snapshot: Snapshot, tid: int) -> bool:
    """Tell whether the thread was outside any system call when it was stopped."""
    if MACHINE != "aarch64":
        return _system_call(tid) == b"-1"
    # There the kernel forgets the call before a stop, and the pc is at its `svc` or just after.
    code = snapshot.read(snapshot.registers[tid].pc - 4, 8)
    return _SVC not in (code[:4], code[4:])


def _still_handling(reader: StackReader, now: Registers, fault: _Fault) -> bool:
    """Tell whether a thread never got past a fault: it is in the handler, or back at the spot."""
    if (now.pc, now.sp) == (fault.registers.pc, fault.registers.sp):
        return True
    if MACHINE == "aarch64" or not reader.snapshot.space.find(fault.registers.pc)[0]:
        # No walk finds a bad pc, or on aarch64 any that a signal interrupted. But the kernel
        # saved it beneath the handler's frames.
        saved = struct.pack("QQ", fault.registers.sp, fault.registers.pc)
        return saved in reader.snapshot.read(now.sp, _HANDLER_STACK_BYTES)
    frames = reader.unwinder.frames(now)
    return any(frame.interrupted and frame.address == fault.registers.pc for frame in frames)
