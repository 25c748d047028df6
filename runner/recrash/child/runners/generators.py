"""Lets a fork repeat the generators that the program seeded, and vary those that it did not.

The parent notes each time that a generator takes a seed from the system. A fork makes the same
requests again, in the same order, so a hook that answers them gives what it would have given a
fresh interpreter.
"""

from __future__ import annotations

import gc
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

_MOST_BLOCKS = 1000


class _Stream:
    """One generator, and whether its state comes from the program or from the system."""

    def __init__(self, name: str, state: Callable[[], object]) -> None:
        self.name, self._state = name, state
        self.first = self._unseeded_state = state()
        self._was_drawn_from = False
        self.is_seeded = False
        self.request: object = None  # the latest request for a system seed, if any

    def was_drawn_from(self) -> bool:
        """Tell whether the generator was drawn from while the program had not seeded it."""
        if not self.is_seeded:
            self._unseeded_state = self._state()
            self._was_drawn_from |= self._unseeded_state != self.first
        return self._was_drawn_from

    def set_by(self, change: Callable[[], Any], request: object = None) -> Any:
        """Call `change`, which sets the generator's state, and return its result.

        The new state counts as the program's own, unless `request` says that it is the system's.
        """
        __tracebackhide__ = True
        self.was_drawn_from()
        result = change()
        if request:
            self.first = self._unseeded_state = self._state()
            self.request = request
        self.is_seeded = self._state() != self._unseeded_state  # it may have put the old state back
        return result


class Generators:
    """The random generators of a warm parent.

    Create it before the program's imports, and call `settle` after them.
    """

    def __init__(self, tools: Any) -> None:
        self._tools, self._entropy = tools, tools.shared("entropy")
        self._is_watching = True
        self._streams: dict[object, _Stream] = {}
        self._requests: list[Callable[[], None]] = []  # each repeats one request for a seed
        self._restorers: list[Callable[[], object]] = []
        self._sequences: dict[int, list[Any]] = {}  # NumPy's bit generators, by their entropy
        self._bit_generators: dict[int, Any] = {}
        self._entropy.after_each_child(self._count_child)
        tools.when_imported("random", self._watch_random)
        tools.when_imported("numpy.random", self._watch_numpy)
        tools.when_imported("torch", self._watch_torch)

    def settle(self) -> str | None:
        """Stop watching, and return the name of a generator drawn from unseeded, if any."""
        self._is_watching = False
        drawn = [stream.name for stream in self._streams.values() if stream.was_drawn_from()]
        drawn += ["numpy.random"] * self._find_numpy_generators()
        self._save_seeded()
        self._skip_what_was_drawn()
        return next(iter(drawn), None)

    @property
    def depend_on_order(self) -> bool:
        """Whether the draws would differ, had the program's own lines come between the imports."""
        return bool(self._requests or self._restorers or self._entropy.children_before_the_fork)

    def vary(self) -> None:
        """Reseed NumPy and PyTorch in a fork, before its hooks are installed.

        `random` reseeds itself, and TensorFlow draws its seeds later.
        """
        if "numpy" in self._streams:
            sys.modules["numpy.random"].seed()
        if "torch" in self._streams:
            sys.modules["torch.random"].default_generator.seed()

    def replay(self) -> None:
        """Repeat the parent's seeding in a fork, after its hooks are installed."""
        for action in (*self._requests, *self._restorers):
            action()

    def _count_child(self) -> None:
        self._entropy.children_before_the_fork += self._is_watching

    def _watch_random(self, random: Any) -> None:
        real_seed, real_setstate = random.Random.seed, random.Random.setstate
        getstate = random.Random.__base__.getstate  # which works before `__init__` has run

        def track(instance: Any) -> _Stream:
            if id(instance) not in self._streams:
                self._streams[id(instance)] = _Stream("random", lambda: getstate(instance))
            return self._streams[id(instance)]

        def seed(instance: Any, a: Any = None, version: int = 2) -> None:
            __tracebackhide__ = True
            is_request = a is None and not self._entropy.is_left_random(sys._getframe().f_back)
            if not self._is_watching or not (is_request or id(instance) in self._streams):
                real_seed(instance, a, version)
                return
            stream = track(instance)

            def again() -> None:
                is_current = stream.request is again and not stream.is_seeded
                random.Random.seed(instance) if is_current else random.Random()

            self._requests += [again] * is_request
            stream.set_by(lambda: real_seed(instance, a, version), is_request and again)

        def setstate(instance: Any, state: Any) -> None:
            __tracebackhide__ = True
            stream = self._streams.get(id(instance)) if self._is_watching else None
            if stream:
                stream.set_by(lambda: real_setstate(instance, state))
            else:
                real_setstate(instance, state)

        track(random._inst)
        random.Random.seed, random.Random.setstate = seed, setstate
        random.seed, random.setstate = random._inst.seed, random._inst.setstate

    def _watch_numpy(self, random: Any) -> None:
        self._streams["numpy"] = stream = _Stream("numpy.random", lambda: _numpy_state(random))
        self._follow(random, "set_state", stream)
        self._follow(random, "seed", stream)
        seeding = self._entropy.numpy_seeding()
        if not seeding:
            return
        randbits = seeding.randbits

        def noted_randbits(count: int) -> int:
            entropy: int = randbits(count)
            if self._is_watching:
                self._sequences[entropy] = []
                self._requests.append(lambda: self._seed_numpy_again(entropy))
                # The generator that asks is newly made. Keep it alive, to see if it is drawn from.
                young = gc.get_objects(0) + gc.get_objects(1) if sys.hexversion >= 0x3080000 else ()
                self._hold_bit_generators(young)
            return entropy

        seeding.randbits = noted_randbits

    def _hold_bit_generators(self, objects: Any) -> None:
        kind = self._entropy.numpy_seeding().BitGenerator
        default = sys.modules["numpy.random"].mtrand._rand._bit_generator
        found = (each for each in objects if issubclass(type(each), kind) and each is not default)
        self._bit_generators.update((id(each), each) for each in found)

    def _find_numpy_generators(self) -> bool:
        """Match NumPy's generators to their seeds, and tell whether one may have been used."""
        if not self._sequences:
            return False
        self._hold_bit_generators(gc.get_objects())
        was_drawn_from, seeded = False, 0
        for bits in self._bit_generators.values():
            sequence = bits._seed_seq
            entropy = getattr(sequence, "entropy", None)
            seeded += sequence is None  # RandomState(1) asks too, and drops the answer
            if type(entropy) is int and entropy in self._sequences:
                self._sequences[entropy].append(bits)
                was_drawn_from |= _plain(bits.state) != _plain(type(bits)(sequence).state)
        return was_drawn_from or seeded < sum(not found for found in self._sequences.values())

    def _seed_numpy_again(self, earlier: int) -> None:
        entropy = self._entropy.numpy_seeding().randbits(128)
        for bits in self._sequences[earlier]:
            sequence = bits._seed_seq
            sequence.__init__(**{**sequence.state, "entropy": entropy})
            bits.state = type(bits)(sequence).state

    def _watch_torch(self, torch: Any) -> None:
        state = torch.get_rng_state
        self._streams["torch"] = stream = _Stream("torch", lambda: state().tolist())
        for name in ("manual_seed", "set_rng_state"):
            if hasattr(torch, name):
                self._follow(torch, name, stream)
                setattr(torch.random, name, getattr(torch, name))

    def _follow(self, module: Any, name: str, stream: _Stream) -> None:
        """Wrap a function that sets a generator's state, so that `stream` sees each call."""
        original = getattr(module, name)

        def call(*arguments: Any, **keywords: Any) -> Any:
            __tracebackhide__ = True
            if not self._is_watching:
                return original(*arguments, **keywords)
            is_bare = all(each is None for each in (*arguments, *keywords.values()))
            return stream.set_by(lambda: original(*arguments, **keywords), is_bare)

        call.__name__ = call.__qualname__ = name
        call.__module__, call.__doc__ = module.__name__, original.__doc__
        setattr(module, name, call)

    def _skip_what_was_drawn(self) -> None:
        """Make forks skip the draws that the imports made, to match a seeded fresh interpreter.

        Libraries draw as they are imported, as `rich` does for Keras.
        """
        random: Any = sys.modules.get("random")
        stream = random and self._streams[id(random._inst)]
        if stream and not stream.is_seeded and stream.was_drawn_from():
            words = _words_since(stream.first, random._inst)
            self._restorers.append(lambda: words and random.getrandbits(32 * words))

    def _save_seeded(self) -> None:
        """Save the state of each generator that the program seeded, for forks to restore.

        A fork calls the seeding function first, for the hooks that watch for that call.
        """

        def save(key: object, module: Any, seed: str, get: str, put: str) -> None:
            if key in self._streams and self._streams[key].is_seeded:
                state = getattr(module, get)()
                value = module.initial_seed() if key == "torch" else 0
                self._restorers.append(lambda: getattr(module, seed)(value))
                self._restorers.append(lambda: getattr(module, put)(state))

        random = sys.modules.get("random")
        save(random and id(random._inst), random, "seed", "getstate", "setstate")
        save("numpy", sys.modules.get("numpy.random"), "seed", "get_state", "set_state")
        save("torch", sys.modules.get("torch"), "manual_seed", "get_rng_state", "set_rng_state")
        context: Any = sys.modules.get("tensorflow.python.eager.context")
        seed = context.global_seed() if context and context.context_safe() else None
        if seed is not None:  # it has run no operation, so the seed is all of its state
            self._restorers.append(lambda: context.set_global_seed(seed))


def _words_since(first: Any, generator: Any) -> int:
    """Return how many words a Mersenne Twister has given since `first`, or 0 if very many."""
    kind: Any = type(generator).__base__
    copy, (*block, position) = kind(), kind.getstate(generator)
    copy.setstate(first)
    for blocks in range(_MOST_BLOCKS):
        *reached, start = copy.getstate()
        if reached == block:
            return int(blocks * len(block) + position - start)
        copy.getrandbits(32 * len(block))
    return 0


def _numpy_state(random: Any) -> object:
    return _plain(dict(enumerate(random.get_state())))


def _plain(state: Any) -> Any:
    """Return a NumPy state with its arrays as bytes, so that it can be compared."""
    if type(state) is dict:
        return {name: _plain(value) for name, value in state.items()}
    return state.tobytes() if hasattr(state, "tobytes") else state
