"""Seeds `random`, NumPy, TensorFlow and PyTorch as each is imported, and unseeded generators."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

tools: Any = None  # the helper sets it


def install(seed: int) -> None:
    seeds = tools.shared("entropy").Seeds(seed, "RECRASH_PROCESS")
    tools.when_imported("random", lambda random: _seed_random(random, seeds))
    tools.when_imported("numpy.random", lambda random: _seed_numpy(random, seeds))
    tools.when_imported("tensorflow", lambda tf: _seed_tensorflow(tf, seeds))
    tools.when_imported("torch", lambda torch: getattr(torch, "manual_seed", int)(seeds.first))


def _seed_random(random: Any, seeds: Any) -> None:
    real_seed, is_left_random = random.Random.seed, tools.shared("entropy").is_left_random

    def seed(self: Any, a: Any = None, version: int = 2) -> None:
        __tracebackhide__ = True
        is_left = is_left_random(sys._getframe().f_back)
        real_seed(self, seeds.next() if a is None and not is_left else a, version)

    random.Random.seed = seed
    tools.put(random, "seed", random._inst.seed)
    random.seed(seeds.first)
    # This runs after the handler with which `random` reseeds a fork from the system.
    os.register_at_fork(after_in_child=lambda: random.seed(seeds.first))


def _seed_numpy(random: Any, seeds: Any) -> None:
    """Seed NumPy. A fork continues its parent's stream, as it does without the hook."""
    random.seed(seeds.first)
    generators = tools.shared("entropy").numpy_seeding()
    if generators:
        vars(generators)["randbits"] = lambda _: seeds.next()


def _seed_tensorflow(tf: Any, seeds: Any) -> None:
    set_seed = getattr(getattr(tf, "random", None), "set_seed", None)
    (set_seed or getattr(tf, "set_random_seed", int))(seeds.first)
    stateful = sys.modules.get("tensorflow.python.ops.stateful_random_ops")

    def state(shape: Any, dtype: Any = "int64") -> Any:
        count = int(sys.modules["numpy"].prod(shape))
        numbers = [seeds.next() * 0x9E3779B97F4A7C15 % (2**31 - 1) for _ in range(count)]
        return tf.constant(numbers, dtype=dtype, shape=shape)

    if stateful:  # where the global generator, and any other without a seed, gets its state
        vars(stateful)["non_deterministic_ints"] = state
