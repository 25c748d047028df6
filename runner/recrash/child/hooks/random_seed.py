"""Seeds `random`, NumPy, TensorFlow and PyTorch as each is imported, and unseeded generators."""

from __future__ import annotations

import itertools
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

tools: Any = None  # the helper sets it

_PLACE = "RECRASH_PROCESS"


class _Seeds:
    """This process's seeds. They follow from its place in the tree of processes."""

    def __init__(self, seed: int) -> None:
        self._root = seed
        self._enter(os.environ.get(_PLACE, ""))

    def _enter(self, place: str) -> None:
        self._place = place
        self._drawn, self._children = itertools.count(1), itertools.count(1)
        self.first = self._root
        for byte in place.encode():
            self.first = (self.first * 1000003 + byte) % 4294967291  # NumPy takes 32 bits
        self.name_next_child()

    def next(self) -> int:
        return (next(self._drawn) + 1 << 64) + self.first

    def name_next_child(self) -> None:
        """A child that is started in any way finds its place in the environment."""
        self._next_child = os.environ[_PLACE] = f"{self._place}/{next(self._children)}"

    def forked(self) -> None:
        self._enter(self._next_child)


def install(seed: int) -> None:
    seeds = _Seeds(seed)
    entropy = tools.shared("entropy")
    for _ in range(entropy.children_before_the_fork):
        seeds.name_next_child()
    os.register_at_fork(after_in_child=seeds.forked)
    entropy.after_each_child(seeds.name_next_child)
    tools.when_imported("random", lambda random: _seed_random(random, seeds))
    tools.when_imported("numpy.random", lambda random: _seed_numpy(random, seeds))
    tools.when_imported("tensorflow", lambda tf: _seed_tensorflow(tf, seeds))
    tools.when_imported("torch", lambda torch: getattr(torch, "manual_seed", int)(seeds.first))


def _seed_random(random: Any, seeds: _Seeds) -> None:
    real_seed, is_left_random = random.Random.seed, tools.shared("entropy").is_left_random

    def seed(self: Any, a: Any = None, version: int = 2) -> None:
        __tracebackhide__ = True
        is_left = is_left_random(sys._getframe().f_back)
        real_seed(self, seeds.next() if a is None and not is_left else a, version)

    random.Random.seed = seed
    tools.put(random, "seed", random._inst.seed)
    random.seed(seeds.first)
    # It follows the handler with which `random` reseeds a fork from the system.
    os.register_at_fork(after_in_child=lambda: random.seed(seeds.first))


def _seed_numpy(random: Any, seeds: _Seeds) -> None:
    """A fork goes on with its parent's stream here, as it does without the hook."""
    random.seed(seeds.first)
    generators = tools.shared("entropy").numpy_seeding()
    if generators:
        vars(generators)["randbits"] = lambda _: seeds.next()


def _seed_tensorflow(tf: Any, seeds: _Seeds) -> None:
    set_seed = getattr(getattr(tf, "random", None), "set_seed", None)
    (set_seed or getattr(tf, "set_random_seed", int))(seeds.first)
    stateful = sys.modules.get("tensorflow.python.ops.stateful_random_ops")

    def state(shape: Any, dtype: Any = "int64") -> Any:
        count = int(sys.modules["numpy"].prod(shape))
        numbers = [seeds.next() * 0x9E3779B97F4A7C15 % (2**31 - 1) for _ in range(count)]
        return tf.constant(numbers, dtype=dtype, shape=shape)

    if stateful:  # where the global generator, and any other without a seed, gets its state
        vars(stateful)["non_deterministic_ints"] = state
