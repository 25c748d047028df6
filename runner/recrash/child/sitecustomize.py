"""The helper's entry point, which `site` imports because its folder is first on PYTHONPATH.

The interpreter then runs the repro as it always does, so the arguments, `__main__`, `sys.path[0]`
and the stack are its own. Only modules that start-up has loaded already are imported here, and
whatever is needed only after a failure is in describe.py.
"""

import _thread
import marshal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any
else:
    Any = object  # importing `typing`, or even `__future__`, would slow every attempt

FOLDER = os.path.dirname(__file__)
MAX_ENTRIES_OF_A_KIND = 20
MAX_THREAD_NAMES = 10_000
# A repro may replace these with mocks.
_open, _write, _close, _stat, _getpid = os.open, os.write, os.close, os.stat, os.getpid
_times, _weak = os.times, sys.modules["_weakref"].ref
_import_locks = sys.modules["_frozen_importlib"]._module_locks
_APPENDING = os.O_WRONLY | os.O_APPEND
_SourceFileLoader = sys.modules["_frozen_importlib_external"].SourceFileLoader
_FileIO = sys.modules["_io"].FileIO
_path_stats = _SourceFileLoader.path_stats
_shared: "list[Any]" = []
_HEAP_BLOCKS = 32
_LAUNCHERS = ("/torch/distributed/run.py", "/accelerate/commands/launch.py")
_kept: "list[bytes]" = []


def load(name: str) -> Any:
    """Load one of the helper's files as a module, without listing it in `sys.modules`."""
    module = type(sys)("recrash_" + name.replace("/", "_"))
    module.__file__ = os.path.join(FOLDER, name + ".py")
    exec(_code(module.__file__), module.__dict__)
    return module


def _code(path: str) -> Any:
    """Return a helper file's code, caching its bytecode whatever the repro's settings.

    That is safe because this is a private copy of the helper.
    """
    loader = _SourceFileLoader("recrash", path)
    loader.path_stats = lambda path: _path_stats(loader, path)
    loader.get_data = _read  # the usual way imports `io`, which fails while Python shuts down
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, False
    try:
        return loader.get_code("recrash")
    finally:
        sys.dont_write_bytecode = before


def _read(path: str) -> bytes:
    with _FileIO(path) as file:
        content: bytes = file.readall()
    return content


class Journal:
    """The file through which the helper tells the supervisor what happened.

    It is opened anew for each entry, because a repro may close any descriptor.
    """

    def __init__(self, path: str) -> None:
        self.path = path
        self.uncaught: Any = None
        self.exit: Any = None
        self.final_status: Any = None  # that the outermost frame has given to `sys.exit`
        self.describe: Any = None
        self.counts: Any = {}
        self.settings: Any = {}
        self.is_guest = False  # in an interpreter that a launcher started
        self._rank_pid = 0
        self._timed_import: Any = None

    def write(self, *entry: Any) -> None:
        try:
            file = _open(self.path, _APPENDING)
        except OSError:
            return
        try:
            _write(file, marshal.dumps(entry, 2))
        finally:
            _close(file)

    def loaded(self, path: str) -> None:
        try:
            status = _stat(path)
            path = path if path.startswith("/") else os.path.abspath(path)
            if not (self.is_guest and "/lib/python" in path):
                self.write("loaded", path, status.st_mtime_ns, status.st_size)
            if path.endswith("/asyncio/futures.py"):  # asyncio.events is imported by then
                self.watch_tasks()
            elif path.endswith("/torch/__init__.py"):
                self.watch_torch()
            elif path.endswith(_LAUNCHERS) and not self.is_guest:
                load("core/ranks").hand_on(self, "environment")
        except Exception:  # an import must never fail for this
            pass

    def time_import(self, name: str, path: str) -> None:
        """Report how long a library's import takes, unless it is part of another that is timed.

        The import ends when its lock is freed. Wrapping it would add a frame to every stack.
        """
        try:
            is_own = path.startswith(sys.path[0] or os.getcwd()) and "/lib/python" not in path
            if not (is_own or self._timed_import):
                began = _times()[4]
                self._timed_import = _weak(_import_locks[name](), lambda _: self._imported(began))
        except Exception:  # an import must never fail for this
            pass

    def _imported(self, began: float) -> None:
        self._timed_import, seconds = None, _times()[4] - began
        if seconds:
            self.write("imported", _getpid(), seconds, None)

    def watch_tasks(self) -> None:
        has_limit = self.settings.get("timeout") or self.settings.get("idle_limit")
        if has_limit and "asyncio.events" in sys.modules and not self.is_guest:
            load("core/tasks").watch(self)

    def watch_torch(self) -> None:
        if not self.counts.get("torch"):
            self.counts["torch"] = 1
            load("core/ranks").watch_torch(self, tools())

    @property
    def is_rank(self) -> bool:
        """Whether this process is a rank itself, and not a fork of one."""
        return self._rank_pid == _getpid()

    def become_rank(self, number: int) -> None:
        self._rank_pid = _getpid()
        self.write("rank", self._rank_pid, number, None)

    def rank_failed(self, error: Any, exit_request: Any = (None, None)) -> None:
        """Record a rank's failure at once, with the journal's size to order the failures by."""
        try:
            if self.is_rank:
                size = _stat(self.path).st_size
                described, code = exit_request if error is None else (self.described(error), None)
                self.write("rank failed", self._rank_pid, described, (size, code))
        except Exception:
            return

    def raised(self, where: str, error: Any, detail: Any = None) -> None:
        self.counts[where] = self.counts.get(where, 0) + 1
        if self.counts[where] > MAX_ENTRIES_OF_A_KIND:
            return
        try:
            self.write(where, _getpid(), self.described(error), detail)
        except Exception:  # out of memory or of stack: the printed traceback still tells
            return

    def described(self, error: Any) -> Any:
        self.describe = self.describe or load("core/describe")
        if _shared and _shared[0].failures:
            _shared[0].failures.report_if_from_a_hook(error, self)
        if self.settings.get("locals") and error.__traceback__:
            kept = load("core/variables").of_traceback(error.__traceback__)
            self.write("variables", _getpid(), *kept)
        return self.describe.exception(error, FOLDER)

    def asked_to_exit(self, status: Any, frame: Any) -> None:
        """Remember the latest call of `sys.exit`, since the repro may catch earlier ones."""
        self.exit, self.final_status = None, None if not frame or frame.f_back else status
        if status is None or (isinstance(status, int) and status == 0):
            return
        try:
            self.describe = self.describe or load("core/describe")
            self.exit = self.describe.exit_request(status, frame, sys.exc_info()[1], FOLDER)
            self.rank_failed(sys.exc_info()[1], self.exit)
        except Exception:
            return

    def at_exit(self) -> None:
        self.check_uncaught()  # for a repro that sets a hook of its own
        if self.settings.get("lists_native_code") and has_native_code():
            self.write("native code", None, None, None)
        if self.exit:
            self.write("exit", _getpid(), *self.exit)

    def check_uncaught(self) -> None:
        # The interpreter sets this for an exception that left the outermost frame. Test runners
        # and consoles set it too, for one that they caught further in.
        error = getattr(sys, "last_value", None)
        traceback = getattr(sys, "last_traceback", None)
        if error is None or error is self.uncaught or (traceback and traceback.tb_frame.f_back):
            return
        self.uncaught = error
        if self.is_rank:
            self.rank_failed(error)
        else:
            self.raised("uncaught", error)


def has_native_code() -> bool:
    modules = [module for module in list(sys.modules.values()) if type(module) is type(sys)]
    files = [str(vars(module).get("__file__")) for module in modules]
    return "ctypes" in sys.modules or any(
        f.endswith(".so") and "lib-dynload" not in f for f in files
    )


class _Exit:
    """A stand-in for `sys.exit`, needed because no hook is shown a SystemExit.

    It is an object so that, like the original, it does not turn into a method in a class.
    """

    def __init__(self, journal: Journal) -> None:
        self._journal, self._exit, self._main = journal, sys.exit, _thread.get_ident()
        self.__name__ = self.__qualname__ = "exit"
        self.__module__, self.__doc__ = "sys", sys.exit.__doc__

    def __call__(self, *status: Any) -> Any:
        if _thread.get_ident() == self._main:
            self._journal.asked_to_exit(status[0] if status else None, sys._getframe().f_back)
        self._exit(*status)

    def __reduce__(self) -> str:
        return "exit"

    def __repr__(self) -> str:
        return repr(self._exit)


def _watch_main_thread(journal: Journal) -> None:
    import atexit

    print_exception = sys.excepthook

    def excepthook(kind: Any, error: Any, traceback: Any) -> None:
        journal.check_uncaught()
        print_exception(kind, error, traceback)

    if sys.excepthook is sys.__excepthook__:  # libraries compare the two
        sys.__excepthook__ = excepthook
    sys.excepthook = excepthook
    sys.exit = _Exit(journal)
    atexit.register(journal.at_exit)


def _watch_threads(journal: Journal) -> None:
    # `threading` takes its hook from `_thread`, so it need not be imported to be watched.
    low_level: Any = _thread
    threading: Any = sys.modules.get("threading")
    print_exception = threading.excepthook if threading else low_level._excepthook
    print_unraisable = sys.unraisablehook

    def excepthook(args: Any) -> None:
        if not isinstance(args.exc_value, SystemExit):
            journal.raised("thread", args.exc_value, getattr(args.thread, "name", None))
        print_exception(args)

    def unraisablehook(args: Any) -> None:
        in_thread = "in thread started by" in (args.err_msg or "")
        journal.raised("thread" if in_thread else "unraisable", args.exc_value)
        print_unraisable(args)

    def get_native_id() -> int:
        """Return the thread's id, and record its name. Each thread calls this as it starts."""
        caller, number = sys._getframe(1), int(real_native_id())
        if caller.f_code.co_name == "_set_native_id":
            journal.counts["named"] = journal.counts.get("named", 0) + 1
            if journal.counts["named"] <= MAX_THREAD_NAMES and number != _getpid():
                journal.write("thread name", number, f"{caller.f_locals['self'].name}", None)
        return number

    real_native_id = low_level.get_native_id
    low_level._excepthook, low_level.get_native_id = excepthook, get_native_id
    if threading:
        threading.get_native_id = get_native_id
        threading.excepthook = threading.__excepthook__ = excepthook
    sys.unraisablehook = sys.__unraisablehook__ = unraisablehook


def _watch_imports(journal: Journal) -> None:
    def path_stats(loader: Any, path: str) -> Any:
        journal.loaded(path)
        journal.time_import(loader.name, path)
        return _path_stats(loader, path)

    _SourceFileLoader.path_stats = path_stats


def _wait_for_tracer(descriptor: int, inode: int) -> None:
    try:
        if os.fstat(descriptor).st_ino == inode:  # a wrapper script may have closed it
            os.read(descriptor, 1)
            os.close(descriptor)
    except OSError:
        pass


def watch(path: str) -> Journal:
    journal = Journal(path)
    _watch_main_thread(journal)
    if hasattr(sys, "unraisablehook"):
        _watch_threads(journal)
    else:
        load("core/threads37").watch(journal)
    _watch_imports(journal)
    return journal


def _watch_as_a_guest(handed: str) -> None:
    """Watch an interpreter that a launcher has started, which may be a rank."""
    numbered_by, _, path = handed.partition(":")
    journal = Journal(path)
    journal.is_guest, journal.settings = True, read_settings(path)
    load("core/ranks").join(journal, numbered_by)
    _watch_main_thread(journal)
    _watch_imports(journal)


def _vary_heap(seed: int) -> None:
    """Leave holes in malloc's heap that depend on the seed.

    Loading this file shifts the heap in any case. The same shift each time could put something
    harmless behind an overflowing buffer in every attempt.
    """
    blocks = []
    for _ in range(_HEAP_BLOCKS):
        seed = (seed * 6364136223846793005 + 1442695040888963407) % 2**64
        blocks.append(bytes(512 + (seed >> 40) % 2048))  # smaller ones are not malloc's
    _kept.extend(block for block in blocks if len(block) % 3)


def begin(settings: "dict[str, Any]", journal: "Journal | None") -> None:
    """Apply the attempt's settings, just before the repro's first line runs."""
    if settings["gate"]:
        _wait_for_tracer(*settings["gate"])
    for name, value in settings["restore"].items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    if settings["heap_seed"] is not None:
        _vary_heap(settings["heap_seed"])
    if settings["import_from"]:
        sys.path.insert(0, settings["import_from"])
    if settings["skips_exit"]:
        tools().shared("ending").skip_inherited_teardown()
    if journal:
        journal.settings = settings
        journal.watch_tasks()
        if "torch" in sys.modules:  # as in a fork of a warm parent
            journal.watch_torch()
        # As on a terminal. Otherwise the last lines before a native crash would be lost.
        if settings["flushes_lines"]:
            sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
        if settings["script"]:
            journal.loaded(settings["script"])
    if settings["runner"] and (journal or settings["tests"]["order"]):
        journal = journal or Journal(os.devnull)
        plugin = "pytest" if settings["runner"] == "pytest" else "unittest"
        load(f"runners/{plugin}_results").watch(journal, tools(), settings["tests"])


def tools() -> Any:
    """Return the one `hook_tools` module, so that all hooks share its import hook and tracer."""
    if not _shared:
        _shared.append(load("core/hook_tools"))
        handed = (load, begin, install_hooks, read_settings, has_native_code)
        vars(_shared[0]).update({each.__name__: each for each in handed}, itself=_shared[0])
    return _shared[0]


def install_hooks(hooks: "dict[str, Any]") -> None:
    for name, setting in hooks.items():
        try:
            hook = load("hooks/" + name)
            hook.tools = tools()
            hook.tools.journal = Journal(os.environ.get("RECRASH_HOOKS", ""))
            hook.tools.failures = hook.tools.failures or load("core/hook_failures")
            with hook.tools.RebindingAliases():
                hook.install(setting)
        except Exception as error:
            # `site` would go on, and the attempt would count as made under this hook.
            os.write(2, f"recrash could not install the hook {name}: {error!r}\n".encode())
            os._exit(125)


def read_settings(journal: "str | None") -> Any:
    """Return the settings in the journal's first entry, or {} if the file is gone.

    The file is removed when the attempt is over.
    """
    try:
        with _FileIO(journal or "") as file:
            return marshal.loads(marshal.load(file)[1])
    except (OSError, EOFError, ValueError):
        return {}


def _start() -> None:
    sys.path[:] = [entry for entry in sys.path if entry != FOLDER]
    sys.path_importer_cache.pop(FOLDER, None)
    journal, hooks = os.environ.pop("RECRASH_STEP", ""), os.environ.get("RECRASH_HOOKS")
    settings = read_settings(journal or hooks)
    del sys.modules[__name__]
    try:
        __import__("sitecustomize")  # the real one. If there is none, `site` expects this error.
    finally:
        if journal and settings:
            begin(settings, watch(journal) if settings["watched"] else None)
        elif "RECRASH_RANKS" in os.environ:
            _watch_as_a_guest(os.environ["RECRASH_RANKS"])
        install_hooks(settings.get("hooks", {}))


if __name__ == "sitecustomize":
    _start()
