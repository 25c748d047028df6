"""Each thread of a snapshot, with its native and Python frames interleaved."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

from recrash.capture import elf
from recrash.capture.cpython import Activation, find_interpreter, frame_at, read_python_stacks
from recrash.capture.evidence import Stacks
from recrash.capture.guard import blamed_block
from recrash.capture.pystack_fork import read_with_pystack
from recrash.capture.snapshot import Module, Registers, Snapshot
from recrash.capture.source_lines import SourceLines
from recrash.capture.unwind import MAX_FRAMES, Frame, Unwinder
from recrash.model.attempt import Call, Thread, Variables
from recrash.model.crash import NativeFrame, PythonFrame

EVALUATION_LOOP = "_PyEval_EvalFrameDefault"
ALWAYS_SHOWN = 3
C_LIBRARY = ("libc.so", "libc-2", "libpthread", "ld-musl", "[vdso]")
INTERPRETER = ("libpython", "python")
_MACHINERY = (*INTERPRETER, "libffi", "_ctypes.")
_OVERFLOW_REACH = 64 * 1024

AnyFrame = TypeVar("AnyFrame", NativeFrame, PythonFrame)


@dataclass(frozen=True)
class ThreadStack:
    tid: int
    name: str | None
    calls: tuple[Call, ...]
    activations: tuple[Activation, ...]
    lines: SourceLines

    @property
    def python(self) -> tuple[PythonFrame, ...]:
        return tuple(call.python for call in self.calls if call.python)

    @property
    def native(self) -> tuple[NativeFrame, ...]:
        return tuple(call.native for call in self.calls if call.native)

    def record(self, pid: int, crashed: bool) -> Thread:
        return Thread(pid, self.tid, self.name, crashed, self.lines.calls(self.calls))

    @property
    def variables(self) -> tuple[Variables, ...]:
        return tuple(Variables(a.frame, a.variables) for a in self.activations if a.variables)


class StackReader:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.unwinder = Unwinder(snapshot)
        self.interpreter = find_interpreter(snapshot)
        self.notes: list[str] = []
        self._lines = SourceLines({module_name(m): m.path for m in snapshot.space.modules})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.unwinder.close()

    def death(self, tid: int, frames: Sequence[Frame], fault_address: int | None) -> Stacks:
        """Return the stacks of a death. `frames` are those of the thread `tid`, which died."""
        threads = self.threads({tid: frames})
        blamed = next(thread for thread in threads if thread.tid == tid)
        python, native, variables = blamed.python, blamed.native, blamed.variables
        if _overflowed(self.snapshot.registers[tid], fault_address, len(frames)):
            self.notes.append("the thread's stack overflowed")
            native = _from_recursion(native)
            python = _from_recursion(python)
        if not python and (waiting := _waiting_in_native_code(threads, blamed)):
            python, variables = waiting.python, waiting.variables
            self.notes.append(
                "the thread that died ran no Python: the Python stack is another thread's"
            )
        if len(frames) >= MAX_FRAMES:
            self.notes.append(f"only the innermost {MAX_FRAMES} native frames were read")
        if not native:
            self.notes.append("the native stack could not be read")
        records = tuple(thread.record(self.snapshot.pid, thread is blamed) for thread in threads)
        source = "core" if self.snapshot.core_file else "ptrace"
        block = blamed_block(self.snapshot, fault_address, self._calls_at, self._python_frame)
        native = self._lines.frames(native)
        return Stacks(source, records, python, native, tuple(self.notes), variables, block)

    def _calls_at(self, addresses: Sequence[int]) -> tuple[NativeFrame, ...]:
        named = self._name(set(addresses))
        return self._lines.frames([named[address] for address in addresses])

    def _python_frame(self, code: int, position: int) -> PythonFrame | None:
        return (
            frame_at(self.snapshot, self.interpreter, code, position) if self.interpreter else None
        )

    def threads(
        self, given: Mapping[int, Sequence[Frame]], only: Collection[int] | None = None
    ) -> list[ThreadStack]:
        unwound = {
            tid: given[tid] if tid in given else self.unwinder.frames(registers)
            for tid, registers in self.snapshot.registers.items()
            if only is None or tid in only
        }
        named = self._name({frame.address for frames in unwound.values() for frame in frames})
        python = self._python_stacks()
        return [
            ThreadStack(
                tid,
                self.snapshot.names.get(tid),
                self._interleave([named[frame.address] for frame in frames], python.get(tid, [])),
                tuple(python.get(tid, ())),
                self._lines,
            )
            for tid, frames in unwound.items()
        ]

    def _python_stacks(self) -> Mapping[int, list[Activation]]:
        if self.interpreter is None:
            return {}
        stacks = read_python_stacks(self.snapshot, self.interpreter, self.notes)
        if stacks is None:
            stacks = read_with_pystack(self.snapshot, self.interpreter)
        if stacks is None:
            self.notes.append("the Python stacks could not be read")
        return stacks or {}

    def _name(self, addresses: set[int]) -> dict[int, NativeFrame]:
        by_module: dict[Module | None, list[int]] = {}
        for address in addresses:
            by_module.setdefault(self.snapshot.space.find(address)[1], []).append(address)
        named = dict.fromkeys(by_module.pop(None, ()), NativeFrame(None))
        for module, inside in by_module.items():
            assert module is not None
            functions = elf.functions_at(module.path, [at - module.start for at in inside])
            name = module_name(module)
            for at in inside:
                named[at] = NativeFrame(functions[at - module.start], name, at - module.start)
        return named

    def _interleave(
        self, native: Sequence[NativeFrame], python: Sequence[Activation]
    ) -> tuple[Call, ...]:
        """Merge a thread's native and Python frames into one stack.

        Each call of the evaluation loop is preceded by the Python frames that it runs.
        """
        groups = _group(python)
        loops = [index for index, frame in enumerate(native) if frame.function == EVALUATION_LOOP]
        if len(native) < MAX_FRAMES and loops and _reaches_the_start(native):
            # The walk was whole, so the outer ends match, even if the innermost call is unnamed.
            missing = len(groups) - len(loops)
            loops = loops[-missing:] if missing < 0 else [loops[0]] * missing + loops
        before: dict[int, list[Call]] = {}
        for index, group in enumerate(groups):
            before.setdefault(loops[index] if index < len(loops) else len(native), []).extend(group)
        plumbing = _plumbing(native, min(before, default=len(native))) if self.interpreter else ()
        calls: list[Call] = []
        for index, frame in enumerate(native):
            calls += before.get(index, ())
            calls.append(Call(native=frame, plumbing=index in plumbing))
        return (*calls, *before.get(len(native), ()))


def _waiting_in_native_code(threads: list[ThreadStack], died: ThreadStack) -> ThreadStack | None:
    """Return the only Python thread that is in the dead thread's libraries, if there is one.

    If none is in them, return the only Python thread that there is.
    """
    modules = {frame.module or "" for frame in died.native}
    libraries = {name for name in modules if not name.startswith((*C_LIBRARY, *_MACHINERY))}
    in_python = [thread for thread in threads if thread.python]
    inside = [t for t in in_python if any(frame.module in libraries for frame in t.native)]
    choices = inside or in_python
    return choices[0] if len(choices) == 1 else None


def _plumbing(native: Sequence[NativeFrame], innermost_python: int) -> set[int]:
    """Return the indexes of the frames to fold away: the interpreter's, and those of start-up.

    The interpreter's innermost few stay when the fault is in it or in its libc.
    """
    modules = [frame.module or "" for frame in native]
    folded = {index for index, module in enumerate(modules) if module.startswith(_MACHINERY)}
    first = next((n for n, module in enumerate(modules) if not module.startswith(C_LIBRARY)), 0)
    if first in folded:
        folded -= set(range(first, min(first + ALWAYS_SHOWN, innermost_python)))
    start_up = range(max(len(native) - 3, first + 1), len(native))
    return folded | {index for index in start_up if modules[index].startswith(C_LIBRARY)}


def _overflowed(registers: Registers, fault_address: int | None, depth: int) -> bool:
    """Tell whether a fault is a stack overflow, by how near it is to the stack pointer.

    Running off the top of a shallow stack, as a wild copy does, also faults near it, so less room
    is allowed on that side.
    """
    if fault_address is None or fault_address == registers.pc:
        return False
    above = _OVERFLOW_REACH if depth >= MAX_FRAMES else 1024
    return -_OVERFLOW_REACH < fault_address - registers.sp < above


def module_name(module: Module) -> str:
    name = os.path.basename(module.path).removesuffix(" (deleted)")
    return name.encode("utf-8", "replace").decode()


def _reaches_the_start(native: Sequence[NativeFrame]) -> bool:
    """Tell whether a stack ends in the C library, which starts both programs and threads."""
    return any((frame.module or "").startswith(C_LIBRARY) for frame in native[-2:])


def _group(python: Sequence[Activation]) -> list[list[Call]]:
    groups: list[list[Call]] = [[]]
    for activation in python:
        groups[-1].append(Call(python=activation.frame))
        if activation.from_native:
            groups.append([])
    return [group for group in groups if group]


def _from_recursion(frames: tuple[AnyFrame, ...]) -> tuple[AnyFrame, ...]:
    """Cut an overflowed stack so that it starts at one fixed place in its cycle.

    Where it ran out of room is chance.
    """
    counts = Counter(frames)
    cycle = [frame for frame, count in counts.items() if count >= 4]
    if not cycle:
        return frames
    return frames[frames.index(min(cycle, key=repr)) :]
