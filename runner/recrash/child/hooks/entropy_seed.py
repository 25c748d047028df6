"""Makes `os.urandom` repeatable, and with it `uuid4`, `secrets` and temporary names.

Each line that asks has a stream of its own, so that one can be varied alone.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

tools: Any = None  # the helper sets it

_urandom = os.urandom


def install(seed: int) -> None:
    sites, generator_kind = tools.shared("sites"), __import__("_random").Random
    process = tools.shared("entropy").Seeds(0, "RECRASH_ENTROPY_PROCESS")
    visits: dict[tuple[str, int], int] = {}

    def urandom(size: Any) -> bytes:
        __tracebackhide__ = True
        real, frame = _urandom(size), sites.own_caller(sys._getframe())
        if not (real and frame):  # a library's import, or the test runner
            return real
        split = tools.split_of("entropy_seed")
        place = os.path.basename(frame.f_code.co_filename), frame.f_code.co_name
        key = repr(place), frame.f_lineno - frame.f_code.co_firstlineno
        visits[key] = visits.get(key, 0) + 1
        words = repr((split.setting_at(frame, seed) if split else seed, process.first, key))
        generator = generator_kind(int.from_bytes(f"{words}{visits[key]}".encode(), "big"))
        given: bytes = generator.getrandbits(8 * len(real)).to_bytes(len(real), "big")
        if split:
            split.report(frame, str)
        return given

    tools.replace(os, "urandom", urandom)
    tools.when_imported("random", lambda random: setattr(random, "_urandom", os.urandom))
    tools.when_imported("tempfile", _repeat_names)


def _repeat_names(tempfile: Any) -> None:
    names, generator = tempfile._RandomNameSequence, sys.modules["random"].SystemRandom()
    names.rng = property(lambda _: generator)
