"""What several hooks need. The helper hands it to each of them as `tools`."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

load: Any = None  # the helper sets these
itself: Any = None
begin: Any = None
install_hooks: Any = None
read_settings: Any = None
has_native_code: Any = None
journal: Any = None
failures: Any = None
_tracer: list[Any] = []
HELPER = os.path.dirname(os.path.dirname(__file__))
_NOT_OWN = ("<", os.path.dirname(os.__file__) + os.sep, HELPER + os.sep)
_aliases: list[Any] = []
_loaded: dict[str, Any] = {}
split: Any = None  # set where a factor is to act only at some sites
pause_listeners: list[Callable[[list[Any], float], Callable[[], None]]] = []


def is_own(path: str) -> bool:
    """Tell whether a source file is the repro's, and not Python's or an installed package's."""
    return not (path.startswith(_NOT_OWN) or "site-packages" in path or "dist-packages" in path)


def failed(error: Exception) -> None:
    """Report a hook's exception, so that the program never sees it and the attempt is void."""
    if not journal:  # no hook is installed
        raise error
    failures.report_caught(error, journal)


def aside(work: Callable[..., Any], *arguments: Any) -> Any:
    """Call a hook's function in the midst of the program, and return None if it raises."""
    try:
        return work(*arguments)
    except Exception as error:
        return failed(error)


class StandIn:
    """A replacement for a built-in function. Like one, it does not become a method in a class."""

    def __init__(self, original: Any, call: Callable[..., Any]) -> None:
        self.__wrapped__: Callable[..., Any] = original
        self._call, self.is_withdrawn = call, False
        self.__name__ = self.__qualname__ = original.__name__
        self.__module__, self.__doc__ = original.__module__, original.__doc__

    @property
    def __call__(self) -> Callable[..., Any]:  # a method would put a frame above the caller's
        return self.__wrapped__ if self.is_withdrawn else self._call

    def __reduce__(self) -> str:
        return str(self.__qualname__)


def replace(module: Any, name: str, call: Callable[..., Any]) -> Any:
    """Replace a module's function with a stand-in that runs `call`, and return the stand-in."""
    stand_in = StandIn(getattr(module, name), call)
    stand_in.__module__ = module.__name__
    put(module, name, stand_in)
    return stand_in


def put(module: Any, name: str, function: Any) -> None:
    """Set a module's function, also in the modules that imported the old one by name."""
    old = getattr(module, name)
    setattr(module, name, function)
    rebind(module, old, function)


def rebind(module: Any, old: Any, new: Any) -> None:
    """Replace `old` with `new` in the loaded modules that imported it from `module`."""
    if RebindingAliases.is_on:
        _find_aliases().rebind(module.__name__, old, new)


class RebindingAliases:
    """A context in which replacing a function also replaces its aliases in loaded modules.

    Hooks are installed in it, because a warm parent or a .pth file may have imported modules
    already. Later replacements need no search, since each is made as its own module is imported,
    before any other module can take the function.
    """

    is_on = False

    def __enter__(self) -> None:
        RebindingAliases.is_on = True

    def __exit__(self, *error: object) -> None:
        RebindingAliases.is_on = False


def _find_aliases() -> Any:
    if not _aliases:
        _aliases.append(load("core/aliases").Aliases(StandIn))
    return _aliases[0]


def prepare_for_forks() -> None:
    """Index the aliases in the modules imported so far, so that no fork has to."""
    _aliases.clear()
    _find_aliases()


class _Finder:
    """An import hook that acts once a module's code has run."""

    def __init__(self) -> None:
        self.actions: dict[str, list[Callable[[Any], None]]] = {}
        self.preparations: dict[str, Callable[[], None]] = {}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self.actions:
            return None
        others = (f for f in sys.meta_path if f is not self and hasattr(f, "find_spec"))
        spec = next(filter(None, (f.find_spec(name, path, target) for f in others)), None)
        if spec and hasattr(spec.loader, "exec_module"):
            self._follow(spec.loader)
        return spec

    def _follow(self, loader: Any) -> None:
        execute = loader.exec_module

        def exec_module(module: Any) -> None:
            name = module.__name__
            self.preparations.pop(name, lambda: None)()
            execute(module)
            for action in self.actions.pop(name, ()):
                aside(action, sys.modules.get(name, module))

        loader.exec_module = exec_module

    def invalidate_caches(self) -> None:
        pass


_finder = _Finder()


def when_imported(name: str, action: Callable[[Any], None]) -> None:
    """Call `action` with a module once it has been imported, or at once if it already is.

    Importing it on the repro's behalf would change what the repro loads, and when.
    """
    if name in sys.modules:
        action(sys.modules[name])
        return
    _finder.actions.setdefault(name, []).append(action)
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)


def around_import(name: str, before: Callable[[], None], after: Callable[[Any], None]) -> None:
    """Call `before` just before a module's code runs, and `after` once it has run."""
    _finder.preparations[name] = before
    when_imported(name, after)


def tracer() -> Any:
    """Return the shared line tracer, loading it on first use."""
    if not _tracer:
        _tracer.append(load("shared/tracer").Tracer(when_imported, failed))
    return _tracer[0]


def shared(name: str) -> Any:
    """Return a module from `shared/`, which is loaded once for all hooks."""
    if name not in _loaded:
        _loaded[name] = load("shared/" + name)
        _loaded[name].tools = itself
    return _loaded[name]


def announce_pause(at: Any, seconds: float) -> Callable[[], None]:
    """Tell the listeners that a frame or a task's frames pause, and return a function to end it."""
    frames = at if type(at) is list else [at]
    while pause_listeners and type(at) is not list and frames[-1].f_back:
        frames.append(frames[-1].f_back)
    ends = [listener(frames, seconds) for listener in pause_listeners]
    return ends[0] if ends else lambda: None


def split_of(factor: str) -> Any:
    return split if split and split.factor == factor else None
