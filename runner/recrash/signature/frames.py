"""Decides which frames of a stack can be to blame."""

import re
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from recrash.model.crash import NativeFrame, PythonFrame
from recrash.model.patterns import regex
from recrash.parse import bare_name, file_name
from recrash.signature.catalogue import Globs, catalogue
from recrash.workspace.paths import is_in_package

_STANDARD_LIBRARY = regex(r"/lib(?:64)?/(?:python|pypy)[\d.]++t?/|/python\d++\.zip/")
_ON_WINDOWS = regex(r"(?:\w:|~).*/[Ll]ib/(\w++)(?:/|\.py$)")
_NO_FILE = regex(r"<|(?:Cell|Input) In|\d++\.py$|.*\.ipynb$|ipython-input")
_DOCTEST = regex(r"<doctest ([^\[]++)\[")
_CYTHON = regex(r"__pyx_(?:pw|pf|f|gb)_(\d.*)")
_OPERATIONS = regex(r"/gen_\w+_ops\.py$")  # TensorFlow's wrappers, one for each operation
_TAKES_A_SIGNAL = regex(r"\(int, _*+siginfo(?:_t)?\*, void\*\)")  # as sigaction calls a handler
_RUNAWAY = 30  # calls of one function on one stack


@dataclass(frozen=True)
class Suspect:
    name: str  # as it is shown
    key: str  # as it is compared
    file: str | None = None  # likewise; only of a Python frame
    has_symbol: bool = True
    path: str = ""  # its source file if it is Python, and else its library


@dataclass(frozen=True)
class SortedStack:
    """A stack sorted by blame, innermost first."""

    suspects: tuple[Suspect, ...] = ()
    plumbing: tuple[Suspect, ...] = ()  # blamed only if there is no suspect
    skipped: tuple[str, ...] = ()  # the plumbing that was passed over before the first suspect


def comparable(name: str) -> str:
    """Return a name without the characters that Markdown drops from a pasted report."""
    return re.sub(r"[_*<>]", "", name)


def sort_python_stack(
    stack: Sequence[PythonFrame], skip: Globs, recursing: bool = False
) -> SortedStack:
    suspects: list[Suspect] = []
    plumbing: list[Suspect] = []
    skipped: list[str] = []
    functions = catalogue().python.functions
    for frame in stack:
        if not frame.function:
            continue
        example = _DOCTEST.match(frame.file or "") if frame.function == "<module>" else None
        name = _python_name(example[1] if example else frame.function)
        suspect = Suspect(name, comparable(name), source_name(frame.file), path=frame.file or "")
        is_listed = any(each in functions or each in skip for each in {name, frame.function})
        if is_listed or _is_plumbing(frame.file or ""):
            plumbing.append(suspect)
            skipped += [] if suspects else [name]
        else:
            suspects.append(suspect)
    return SortedStack(
        _with_cycle_first(suspects, 2 if recursing else _RUNAWAY), (*plumbing,), (*skipped,)
    )


def operation_called(stack: Sequence[PythonFrame]) -> tuple[Suspect, ...]:
    """Return the native operation that a stack was in, if its Python wrapper names it."""
    wrapper = next((f for f in stack[:3] if _OPERATIONS.search(f.file or "")), None)
    name = ((wrapper and wrapper.function) or "").removesuffix("_eager_fallback")
    return (Suspect(name, comparable(name)),) if name else ()


def _python_name(function: str) -> str:
    """Return a function's bare name: only some printers give its class, and AutoGraph adds tf__."""
    return function.rpartition(".")[2].removeprefix("tf__") or function


def source_name(file: str | None) -> str | None:
    """Return a file's name as it is compared, or None if it does not last, as a notebook cell's."""
    parts = (file or "").replace("\\", "/").split("/")
    if not parts[-1] or _NO_FILE.match(parts[-1]):
        return None
    is_package = comparable(parts[-1]) == "init.py" and len(parts) > 1
    return comparable(parts[-2] if is_package else parts[-1])


@lru_cache(maxsize=4096)
def _is_plumbing(file: str) -> bool:
    path = file.replace("\\", "/")[-500:]
    under_lib = _ON_WINDOWS.match(path)
    is_standard = _STANDARD_LIBRARY.search(path) or (
        under_lib and under_lib[1] in sys.stdlib_module_names
    )
    if is_standard and not is_in_package(path):
        return True
    return catalogue().python.files.match_path(path)


def _with_cycle_first(suspects: list[Suspect], least: int) -> tuple[Suspect, ...]:
    """Put a fixed member of a runaway recursion's cycle first among the suspects.

    Such a recursion runs out of stack in any function of its cycle, or in one that they call. So
    the member whose name sorts first stands for all.
    """
    counts = Counter(suspect.key for suspect in suspects)
    most = max(counts.values(), default=0)
    cycle = [s for s in suspects[:40] if counts[s.key] >= max(least, most / 4)]
    if least > 2 and not any(counts[suspect.key] >= least for suspect in suspects[:3]):
        cycle = []  # a deep recursion that something else went wrong under
    first = min(cycle, key=lambda suspect: suspect.key, default=None)
    return (first, *suspects) if first else tuple(suspects)


def sort_native_stack(stack: Sequence[NativeFrame], skip: Globs) -> SortedStack:
    rules, stack = catalogue().native, without_debug_information(stack)
    suspects: list[Suspect] = []
    plumbing: list[Suspect] = []
    skipped: list[str] = []
    start = _first_after_handlers(stack)
    for index, frame in enumerate(stack):
        suspect = _native_suspect(frame)
        plain = suspect.name.strip("_") if suspect else ""
        if plain in rules.evaluators and index >= start:
            break
        if not suspect:
            continue
        is_dying = index < start or _is_dying(plain)
        is_glibcs = (frame.function or "").startswith("__GI_")  # its names for its own calls
        is_runtime = is_glibcs or _is_runtime(plain, frame.module, frame.file)
        if is_dying or is_runtime or suspect.name in skip:
            plumbing += [suspect] if suspect.has_symbol and not is_dying else []
            skipped += [] if suspects else [suspect.name]
        else:
            suspects.append(suspect)
    suspects = suspects or _library_alone(stack[start:])
    return SortedStack(_with_cycle_first(suspects, _RUNAWAY), (*plumbing,), (*skipped,))


def _library_alone(stack: Sequence[NativeFrame]) -> list[Suspect]:
    """Return the first library that is no runtime's, for frames that give nothing more.

    gdb and the kernel may give no more of a frame than its library.
    """
    for frame in stack:
        if (frame.function or "").strip("_") in catalogue().native.evaluators:
            break
        if frame.module and not (frame.function or _is_runtime("", frame.module, None)):
            return [Suspect(name := library_name(frame.module), name, path=frame.module)]
    return []


def library_name(module: str) -> str:
    """Return a library's name without its version, build hash and interpreter tag."""
    return re.sub(r"-[0-9a-f]{8}$", "", file_name(module).partition(".")[0])


def without_debug_information(stack: Sequence[NativeFrame]) -> list[NativeFrame]:
    """Return a stack as a machine with no debug information would capture it, so that ids agree."""
    return [
        NativeFrame(None if frame.stripped else frame.function, frame.module, frame.offset)
        if frame.line or frame.stripped
        else frame
        for frame in stack
        if not frame.inlined
    ]


def blamed_frame(stack: Sequence[NativeFrame]) -> NativeFrame | None:
    """Return the innermost frame that is not plumbing. It may be an inlined call."""
    for frame in stack:
        if (frame.function or "").strip("_") in catalogue().native.evaluators:
            break
        plain = NativeFrame(frame.function, frame.module, frame.offset)
        # An inlined lambda has no name but `operator()`, so its file decides.
        is_own = frame.inlined and frame.file and not _is_runtime("", frame.module, frame.file)
        is_suspect = is_own or sort_native_stack([plain], Globs(())).suspects
        if is_suspect and "/usr/include/" not in (frame.file or ""):
            return frame
    return None


def _first_after_handlers(stack: Sequence[NativeFrame]) -> int:
    rules = catalogue().native
    start = 0
    for index, frame in enumerate(stack[:24]):
        name = (frame.function or "").strip("_")
        if name in rules.evaluators:
            break
        is_handler = bare_name(name).strip("_") in rules.handlers or _TAKES_A_SIGNAL.search(name)
        if name in rules.trampolines or is_handler:
            start = index + 1
    return start


def _native_suspect(frame: NativeFrame) -> Suspect | None:
    if frame.function:
        name = _cython_name(bare_name(frame.function))
        return Suspect(name, comparable("::".join(name.split("::")[-2:])), path=frame.module or "")
    if frame.module and frame.offset is not None:
        library = library_name(frame.module)
        name = f"{frame.module}+{frame.offset:#x}"
        return Suspect(name, f"{library}+{frame.offset:#x}", has_symbol=False, path=frame.module)
    return None


def _cython_name(symbol: str) -> str:
    """Return the source name of a Cython symbol: `mesh.load` for `__pyx_pw_4mesh_13load`.

    Cython numbers its functions in the order written, so the symbol changes with edits.
    """
    found = _CYTHON.match(symbol)
    names, rest = [], found[1] if found else ""
    while scope := re.match(r"(\d{1,2})(?=\D)", rest):
        end = scope.end() + int(scope[1])
        if rest[end : end + 1] != "_" or not rest[end + 1 :]:
            break
        names.append(rest[scope.end() : end])
        rest = rest[end + 1 :]
    return ".".join([*names, rest.lstrip("0123456789")]) if names else symbol


@lru_cache(maxsize=4096)
def _is_dying(name: str) -> bool:
    return name in catalogue().native.dying


@lru_cache(maxsize=4096)
def _is_runtime(name: str, module: str | None, file: str | None) -> bool:
    rules, library = catalogue().native, file_name(module or "")
    return (
        # The interpreter is C: PySide::clear is not among its functions.
        (name in rules.functions and not re.match(r"Py\w*+::", name))
        or library in rules.modules
        or (".cpython-" in library and library.partition(".")[0] in sys.stdlib_module_names)
        or rules.files.match_path(file or "")
    )
