"""Gives each line that draws random numbers a stream of its own, so that one can be varied alone.

A first attempt, with no `argument`, changes nothing and reports the lines that draw. Later ones get
a seed for the chosen lines, and the list of all. A generator that the program seeds is left alone.

With the argument `tests` or `own`, it traces only those lines, and the streams are the usual ones
until the chosen line begins. There every generator gets another seed.
"""

from __future__ import annotations

import os
import sys
import weakref
import zlib

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

tools: Any = None  # the helper sets it

_MOST_VISITS = 3  # of a line, to see whether it draws
_MOST_EVENTS = 400_000
_MOST_IN_A_FUNCTION = 10_000  # of a library, whose loops would use up the events


class _Generator:
    """A random generator that the program has not seeded itself."""

    def __init__(self, state: Callable[[], object], seed: Callable[[int], object]) -> None:
        self.state, self.seed = state, seed


_generators: dict[object, _Generator] = {}
_made: dict[tuple[str, int], int] = {}
_listeners: list[_Listener] = []


def _register(key: object, generator: _Generator) -> None:
    """Track a generator, and tell the listener, since the line that made it may also draw."""
    _generators[key] = generator
    _listeners[0].on_new_generator(key)


def _add(key: object, generator: _Generator) -> None:
    """Track a new generator, or under `own_lines` make the line that creates it its site."""
    split, frame = tools.split, tools.shared("sites").own_caller(sys._getframe())
    if not split.own_lines:
        _register(key, generator)
    elif frame:
        place = os.path.basename(frame.f_code.co_filename), frame.f_lineno
        _made[place] = _made.get(place, 0) + 1
        split.report(frame, str)
        if split.argument:
            seed = split.argument[0] if split.is_chosen(frame) else split.other
            generator.seed(zlib.crc32(repr((seed, place, _made[place])).encode()))


def install(split: Any) -> None:
    kind = _Switcher if type(split.argument) is str else _Reseeder if split.argument else _Finder
    _listeners.append(kind(split))
    tools.when_imported("random", _watch_random)
    tools.when_imported("numpy.random", _watch_numpy)
    tools.when_imported("tensorflow", _watch_tensorflow)
    tools.when_imported("torch", _watch_torch)
    tools.tracer().skip_library_imports(tools.is_own)
    tools.tracer().trace_main_thread(_listeners[0])


def _watch_random(random: Any) -> None:
    real_seed = random.Random.seed

    def generator(instance: Any) -> _Generator:
        key = id(instance)
        held: Any = weakref.ref(instance, lambda _: _generators.pop(key, None))
        return _Generator(lambda: held().getstate(), lambda n: real_seed(held(), n))

    def seed(self: Any, a: Any = None, version: int = 2) -> None:
        __tracebackhide__ = True
        _generators.pop(id(self), None)
        is_for_names = (
            sys._getframe(2).f_globals.get("__name__") == "tempfile"
            if sys._getframe(1).f_back
            else False
        )
        real_seed(self, os.urandom(16) if is_for_names and a is None else a, version)
        if a is None and not is_for_names:
            _add(id(self), generator(self))

    random.Random.seed = seed
    random.seed = random._inst.seed
    _generators[id(random._inst)] = generator(random._inst)


def _watch_numpy(random: Any) -> None:
    real_seed, get_state = random.seed, random.get_state

    def state() -> object:
        _, keys, *rest = get_state()
        return keys[:4].tobytes(), rest

    def seed(seed: Any = None) -> None:
        __tracebackhide__ = True
        if seed is not None:
            _generators.pop("numpy", None)
        real_seed(seed)

    def default_rng(seed: Any = None) -> Any:
        __tracebackhide__ = True
        made = real_default_rng(seed)
        if seed is None:
            bits = made.bit_generator
            _add(
                id(bits),
                _Generator(
                    lambda: bits.state, lambda n: setattr(bits, "state", type(bits)(n).state)
                ),
            )
        return made

    _register("numpy", _Generator(state, real_seed))
    random.seed = seed
    real_default_rng: Any = getattr(random, "default_rng", None)
    if real_default_rng:
        random.default_rng = default_rng


def _watch_tensorflow(tf: Any) -> None:
    """Track the Python generator that seeds eager operations once there is a global seed."""
    module: Any = sys.modules.get("tensorflow.python.eager.context")
    context = module.context() if module else None
    if context and getattr(context, "_rng", None):
        real_seed = context._set_global_seed

        def seed(value: Any) -> None:
            __tracebackhide__ = True
            _generators.pop("tensorflow", None)
            real_seed(value)

        context._set_global_seed = seed
        _generators["tensorflow"] = _Generator(context._rng.getstate, context._rng.seed)


def _watch_torch(torch: Any) -> None:
    real_seed, default = torch.manual_seed, torch.default_generator

    def seed(seed: Any) -> Any:
        __tracebackhide__ = True
        _generators.pop("torch", None)
        return real_seed(seed)

    def state() -> object:
        drawn_on_gpus = sum(each.get_offset() for each in torch.cuda.default_generators)
        return default.get_state().tolist(), drawn_on_gpus

    torch.manual_seed = torch.random.manual_seed = seed
    # The function also seeds GPUs, but is slow.
    _generators["torch"] = _Generator(
        state, real_seed if torch.version.cuda else default.manual_seed
    )


class _Listener:
    """The base of the listeners that charge draws to lines.

    After a call returns, further draws are charged to the caller's line again.
    """

    is_done = False

    def __init__(self, split: Any) -> None:
        self._split, self._sites = split, tools.shared("sites")
        self._wanted: dict[str, bool] = {}

    def wants(self, code: Any) -> bool:
        path = code.co_filename
        if path not in self._wanted:
            is_site = self._sites.can_hold_a_site(path) and not self._sites.is_standard(path)
            is_site = is_site and (tools.is_own(path) or not self._split.own_lines)
            self._wanted[path] = is_site and self._matters(path)
        return self._wanted[path]

    def _matters(self, path: str) -> bool:
        return True

    def before_line(self, frame: Any) -> None:
        self._enter(frame, None)

    def on_return(self, frame: Any, value: Any) -> None:
        find = self._sites.own_caller if self._split.own_lines else self._sites.caller
        caller = find(frame.f_back)
        self._enter(caller if type(caller) is type(frame) else None, [value])

    def _enter(self, frame: Any, returned: list[Any] | None) -> None:
        raise NotImplementedError

    def on_new_generator(self, key: object) -> None:
        raise NotImplementedError


class _Finder(_Listener):
    def __init__(self, split: Any) -> None:
        super().__init__(split)
        self._visits: dict[tuple[Any, int], int] = {}
        self._open: Any = None
        self._has_made_one = False  # a generator, on the open line
        self._events = 0
        self._events_in: dict[int, int] = {}  # by the id of the code

    def wants(self, code: Any) -> bool:
        is_hot = self._events_in.get(id(code), 0) > _MOST_IN_A_FUNCTION
        return super().wants(code) and (not is_hot or bool(tools.is_own(code.co_filename)))

    def on_new_generator(self, key: object) -> None:
        if self._open and key == "numpy":
            self._open[2][key] = _generators[key].state()
        elif self._open:  # it may be gone by the end of the line
            self._has_made_one = True

    def _enter(self, frame: Any, returned: list[Any] | None) -> None:
        if self._open:
            (earlier, line, states), self._open = self._open, None
            drew = (k in _generators and _generators[k].state() != s for k, s in states.items())
            if self._has_made_one or any(drew):
                self._split.report(earlier, lambda: _result(earlier, line, returned), line)
            self._has_made_one = False
        if (
            not frame
            or not frame.f_lineno
            or (frame.f_code.co_name == "<module>" and not tools.is_own(frame.f_code.co_filename))
        ):
            return
        self._events += 1
        self._events_in[id(frame.f_code)] = self._events_in.get(id(frame.f_code), 0) + 1
        self.is_done = self._events > _MOST_EVENTS
        place = frame.f_code, frame.f_lineno
        self._visits[place] = self._visits.get(place, 0) + (returned is None)
        if self._visits[place] <= _MOST_VISITS:
            self._open = frame, place[1], {k: each.state() for k, each in list(_generators.items())}


class _Switcher(_Finder):
    def __init__(self, split: Any) -> None:
        super().__init__(split)
        self._has_switched = False

    def _matters(self, path: str) -> bool:
        return bool(
            (self._sites.is_test if self._split.argument == "tests" else tools.is_own)(path)
        )

    def on_return(self, frame: Any, value: Any) -> None:
        caller = frame.f_back
        while caller and not self._matters(caller.f_code.co_filename):
            caller = caller.f_back
        self._enter(caller, [value])

    def before_line(self, frame: Any) -> None:
        if not self._has_switched and self._split.is_chosen(frame):
            self._enter(None, None)
            self._has_switched = True
            for key in list(_generators):
                self.on_new_generator(key)
        self._enter(frame, None)

    def on_new_generator(self, key: object) -> None:
        if self._has_switched:
            _generators[key].seed(self._split.other + list(_generators).index(key))
        super().on_new_generator(key)


class _Reseeder(_Listener):
    def __init__(self, split: Any) -> None:
        super().__init__(split)
        self._seed, names = split.argument
        self._lines = {
            (n.rpartition(":")[0], int(n.rpartition(":")[2].partition("@")[0])) for n in names
        }
        self._files: dict[str, str] = {}
        self._visits: dict[tuple[str, int], int] = {}
        self._latest: Any = None
        self._open: Any = None

    def _matters(self, path: str) -> bool:
        self._files[path] = self._sites.name_of(path, 1).rpartition(":")[0]
        return any(file == self._files[path] for file, _ in self._lines)

    def _enter(self, frame: Any, returned: list[Any] | None) -> None:
        if self._open and (returned or frame is self._open[0]):
            (earlier, line), self._open = self._open, None
            self._split.report(earlier, lambda: _result(earlier, line, returned), line)
        if not (frame and self.wants(frame.f_code)):
            return
        place = self._files[frame.f_code.co_filename], frame.f_lineno
        if place not in self._lines:
            return
        self._open = frame, frame.f_lineno
        if self._latest == (place, len(_generators)):
            return  # its stream goes on
        self._reseed(frame, place)

    def on_new_generator(self, key: object) -> None:
        if self._open and self._open[0].f_lineno == self._open[1]:
            self._reseed(self._open[0], self._latest[0])

    def _reseed(self, frame: Any, place: tuple[str, int]) -> None:
        self._latest = place, len(_generators)
        self._visits[place] = self._visits.get(place, 0) + 1
        seed = self._seed if self._split.is_chosen(frame) else self._split.other
        for number, each in enumerate(list(_generators.values())):
            each.seed(zlib.crc32(repr((seed, place, self._visits[place], number)).encode()))


def _result(frame: Any, line: int, returned: list[Any] | None) -> str:
    """Describe the value that a line assigned, or else the one that it returned."""
    instructions = tools.shared("accesses").lines_of(frame.f_code).get(line, ())
    stores = ("STORE_FAST", "STORE_NAME", "STORE_DEREF")
    names = [name for op, name in instructions if op in stores and name in frame.f_locals]
    names = [name for name in names if name.isidentifier()]  # pytest's rewriting adds others
    if names:
        return f"{names[-1]} = {frame.f_locals[names[-1]]!r}"
    return repr(returned[0]) if returned and returned[0] is not None else ""
