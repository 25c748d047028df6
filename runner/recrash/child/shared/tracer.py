"""The one line tracer that hooks share. It works beside coverage.

coverage takes over the interpreter's trace function. So once it is imported, calls are seen
through the profile function instead, and each line event is passed on to coverage too.
"""

from __future__ import annotations

import _functools  # type: ignore[import-not-found]
import _thread
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Protocol

    Failed = Callable[[Exception], None]

    class LineListener(Protocol):
        """What one hook does between the lines of one thread."""

        is_done: bool  # it wants no more lines of this thread

        def wants(self, code: Any) -> bool:
            """Tell whether to trace this code. After a no, it may not be asked again."""

        def before_line(self, frame: Any) -> None: ...

        # It may also have `on_return(frame, value)`.


_WRITES_BACK = sys.version_info < (3, 13)
# Before 3.10, a traced frame learns its line only from the tracer, and would report an old one.
_MAY_STOP = sys.version_info >= (3, 10)
_built_in_watchers: list[Callable[[Any, str, Any], None]] = []


class _Refresh(_functools.partial):  # type: ignore[misc]
    """Reads a frame's locals again as the trace function returns, with no Python code in between.

    Before 3.13, Python writes the locals that it read earlier back into the frame. That would undo
    what another thread has meanwhile written to a variable of a closure.
    """

    __del__ = _functools.partial.__call__


def _guard(frame: Any) -> Any:
    """Return an object that refreshes a frame's locals when it is dropped, if that is needed.

    A trace function must hold it in a local variable. `_Refresh` says why.
    """
    has_cells = frame.f_code.co_freevars or frame.f_code.co_cellvars
    return _Refresh(getattr, frame, "f_locals") if has_cells and _WRITES_BACK else None


class Tracer:
    guard = staticmethod(_guard)  # for a profile function of a hook's own

    def __init__(
        self, when_imported: Callable[[str, Callable[[Any], None]], None], failed: Failed
    ) -> None:
        """Set up the tracer. `failed` gets what listeners raise, so the program never does."""
        self._when_imported, self._failed = when_imported, failed
        self._makers: list[Callable[[], LineListener]] = []
        self._main = _ThreadTracer([], failed)
        self._main_id = _thread.get_ident()
        self._beside_coverage = False
        when_imported("coverage", self._switch_to_profiling)
        when_imported("_pytest.nodes", self._skip_failure_reports)

    def watch_built_in_calls(self, on_event: Callable[[Any, str, Any], None]) -> None:
        """Send every thread's profile events to `on_event`, directly or through the tracer."""
        _built_in_watchers.append(on_event)
        sys.setprofile(sys.getprofile() or on_event)
        self._when_imported("threading", lambda m: m.setprofile(m._profile_hook or on_event))

    def skip_library_imports(self, is_own: Callable[[str], bool]) -> None:
        """Turn tracing off while a library is imported, which makes millions of calls."""
        bootstrap: Any = sys.modules["_frozen_importlib"]
        real_load = bootstrap._load_unlocked

        def load(spec: Any) -> Any:
            __tracebackhide__ = True
            if spec.has_location and is_own(spec.origin):
                return real_load(spec)
            return self._untraced(real_load, spec)

        bootstrap._load_unlocked = load

    def _skip_failure_reports(self, nodes: Any) -> None:
        """Turn tracing off while pytest words a failure, for which it parses whole files."""
        describe = getattr(nodes.Node, "_repr_failure_py", None)
        if describe:
            nodes.Node._repr_failure_py = lambda *given, **named: self._untraced(
                describe, *given, **named
            )

    def _untraced(self, function: Any, *arguments: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        trace, profile = sys.gettrace(), sys.getprofile()
        trace = None if self._beside_coverage else trace  # that one is coverage's
        if trace:
            sys.settrace(None)
        if profile:
            sys.setprofile(None)
        try:
            return function(*arguments, **keywords)
        finally:  # an import may have installed a new function, such as coverage's
            if trace:
                sys.settrace(sys.gettrace() or trace)
            if profile:
                sys.setprofile(sys.getprofile() or profile)

    def trace_main_thread(self, listener: LineListener) -> None:
        self._main.listeners.append(listener)
        self._start_main()

    def _start_main(self) -> None:
        self._main.unwanted.clear()
        self._main.start(self._beside_coverage)

    def trace_from_here(self, make: Callable[[], LineListener]) -> None:
        """Trace the threads that start later and, if called on it, the main thread from here on."""
        self.trace_other_threads(make)
        if _thread.get_ident() == self._main_id:
            self._main.listeners.append(make())
            self.resume_main_thread()

    def resume_main_thread(self) -> None:
        """Trace the main thread again, for a new or revived listener. Elsewhere, do nothing."""
        if _thread.get_ident() == self._main_id:
            self._start_main()
            self._main.attach(sys._getframe(1), self._beside_coverage)

    def trace_other_threads(self, make: Callable[[], LineListener]) -> None:
        """Give each thread that `threading` starts a listener of its own."""
        if not self._makers:
            self._when_imported("threading", self._hook_threads)
        self._makers.append(make)

    def _hook_threads(self, threading: Any) -> None:
        (threading.setprofile if self._beside_coverage else threading.settrace)(self._start_thread)

    def _start_thread(self, frame: Any, event: str, argument: Any) -> Any:
        _held = _guard(frame)
        tracer = _ThreadTracer([make() for make in self._makers], self._failed)
        return tracer.start(self._beside_coverage)(frame, event, argument)

    def _switch_to_profiling(self, _: Any) -> None:
        self._beside_coverage = True
        if self._main.listeners and _thread.get_ident() == self._main_id:
            sys.settrace(_ignore)
            self._main.start(beside_coverage=True)
        if self._makers and "threading" in sys.modules:
            sys.modules["threading"].settrace(None)
            self._hook_threads(sys.modules["threading"])


class _ThreadTracer:
    def __init__(self, listeners: list[LineListener], failed: Failed) -> None:
        self.listeners, self._failed = listeners, failed
        self.unwanted: dict[int, Any] = {}  # code objects by id, as they are slow to hash
        self._has_met_coverage = False

    def start(self, beside_coverage: bool) -> Callable[[Any, str, Any], Any]:
        on_event = self._on_profile if beside_coverage else self._on_call
        (sys.setprofile if beside_coverage else sys.settrace)(on_event)
        return on_event

    def attach(self, frame: Any, beside_coverage: bool) -> None:
        while frame:
            if beside_coverage:
                self._on_profile(frame, "call", None)
            else:
                frame.f_trace = self._line_tracer(frame, None)
            frame = frame.f_back

    def _on_call(self, frame: Any, event: str, argument: Any) -> Any:
        code = frame.f_code
        _held = _guard(frame) if code.co_freevars or code.co_cellvars else None
        if id(code) in self.unwanted:
            return None
        if _MAY_STOP and not self._is_needed():
            sys.settrace(None)
        return self._line_tracer(frame, None)

    def _on_profile(self, frame: Any, event: str, argument: Any) -> None:
        _held = _guard(frame)
        for on_event in _built_in_watchers:
            on_event(frame, event, argument)
        if event != "call":
            return
        if not self._is_needed():
            sys.setprofile(next(iter(_built_in_watchers), None))
        current = sys.gettrace()
        if current is None and self._has_met_coverage:
            return  # coverage has stopped, and would fail on its frames' remaining events
        self._has_met_coverage |= current not in (None, _ignore)
        # Set it again: at each call, coverage's C tracer reinstalls itself in a way that skips a
        # frame's own tracer.
        sys.settrace(current or _ignore)
        theirs = getattr(frame.f_trace, "theirs", frame.f_trace)  # a generator is called again
        frame.f_trace = self._line_tracer(frame, theirs) or theirs

    def _is_needed(self) -> bool:
        for listener in self.listeners:  # noqa: SIM110  (a generator is slower, at every call)
            if not listener.is_done:
                return True
        return False

    def _line_tracer(self, frame: Any, theirs: Any) -> Any:
        code = frame.f_code
        try:
            interested = [each for each in self.listeners if not each.is_done and each.wants(code)]
        except Exception as error:
            return self._failed(error)
        if not interested:
            self.unwanted[id(code)] = code
        return _FrameTracer(interested, theirs, self._failed) if interested else None


class _FrameTracer:
    def __init__(self, listeners: list[LineListener], theirs: Any, failed: Failed) -> None:
        self.listeners, self._failed = listeners, failed
        self.theirs = theirs

    def __call__(self, frame: Any, event: str, argument: Any) -> Any:
        _held = _guard(frame)
        if self.theirs:
            self.theirs = self.theirs(frame, event, argument) or self.theirs
        active = [listener for listener in self.listeners if not listener.is_done]
        try:
            for listener in active if event == "line" else ():
                listener.before_line(frame)
            for listener in active if event == "return" else ():
                if hasattr(listener, "on_return"):
                    listener.on_return(frame, argument)
            if any(listener.wants(frame.f_code) for listener in active):
                return self
        except Exception as error:
            self._failed(error)
        frame.f_trace = self.theirs
        return self.theirs


def _ignore(frame: Any, event: str, argument: Any) -> None:
    """Do nothing. A frame's own tracer is called only while its thread has a trace function."""
