"""Every factor. Where two causes are equally strong, the earlier one here is listed first."""

import os
import re
from collections.abc import Callable
from typing import Any

from recrash.factors import delays, pauses, values
from recrash.factors.factor import BlindSpot, Factor, Pin
from recrash.factors.servers import LATE_SERVER
from recrash.factors.training import NAN_CHECK, PREEMPTION
from recrash.model.job import Surroundings
from recrash.model.repro import FactorSetting
from recrash.model.text import counted
from recrash.system import system

_SEEDS = range(values.LARGEST_SEED + 1)
_POOL_SIZES = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
    *("NUMEXPR_NUM_THREADS", "RAYON_NUM_THREADS"),
    *("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"),
)
# glibc fills freed memory with this byte and new memory with its complement, but passes over
# whatever goes through its per-thread cache.
_NO_CACHE = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
_POISON = {"MALLOC_PERTURB_": "165", "MallocScribble": "1", **_NO_CACHE}
_ALLOCATORS = {
    "debug": {"PYTHONMALLOC": "debug", **_POISON},
    "poisoned": {"PYTHONMALLOC": "malloc", **_POISON},
    "zeroed": {"MALLOC_PERTURB_": "255", **_NO_CACHE},
}
_GUARD_MODES = {"guard": "after", "padded": "padded"}
_PLAIN_LOCALES = ("C", "POSIX")
# Under those locales Python turns to UTF-8 by itself. These variables prevent that, to imitate a
# machine such as Windows: its default encoding lacks most characters, but its console takes all.
_ASCII_BY_DEFAULT = {"PYTHONUTF8": "0", "PYTHONIOENCODING": "utf-8:surrogateescape"}
_COLLECTIONS = {"off": "the garbage collector off", "eager": "eager collection"}
_IDLE = "idle"  # a hook's setting for a placebo, which no repro can give
_OF_THREADS = r"thread|changed size during|mutated during|already executing|\brace\b"
_OF_TIME = r"time(d )?out|deadline|too (slow|long)|queue\.Empty|\btook\b"
_MOMENTS = (
    "2025-12-31T23:59:59.998",  # every unit is about to roll over, and ISO's year has already
    "2028-02-29T12:00:00",  # a leap day, at a whole second
    "2027-01-31T00:00:00",  # a Sunday, in a month that is longer than the next
    "2026-08-09T08:09:08.5",  # numbers with a leading zero that are not octal
    "2027-01-01T00:30:00.25",  # in week 53 of the year before
    "2026-03-08T01:59:59.998",  # just before clocks change in North America
    "2026-10-31T18:45:30.75",  # a Saturday evening, the day before they change back
    "2026-06-17T10:20:30.4",  # nothing special
)


def _hook(name: str) -> Callable[[FactorSetting], Surroundings]:
    return lambda setting: Surroundings(hooks={name: setting})


def _collection_phrase(how: str) -> str:
    stray, _, line = how.partition("@")[0].partition("at ")
    what = "an unclosed file collected" if stray else "a collection"
    return _COLLECTIONS.get(how) or f"{what} at {line}"


def _hash_seed(seed: int) -> Surroundings:
    return Surroundings(env={"PYTHONHASHSEED": str(seed)}, hooks={"hash_seed": seed})


def _allocator(kind: str) -> Surroundings:
    if mode := _GUARD_MODES.get(kind):
        return Surroundings(env={"PYTHONMALLOC": "malloc"}, hooks={"guard": None}, guard=mode)
    return Surroundings(env=_ALLOCATORS[kind])


def _thread_count(count: int) -> Surroundings:
    return Surroundings(
        env=dict.fromkeys(_POOL_SIZES, str(count)),
        hooks={"thread_count": count},
        cpus=count if system() == "linux" else None,
    )


def _cpu_load(per_cpu: int) -> Surroundings:
    """Return surroundings with this many busy processes for each CPU.

    On Linux it uses two CPUs, which keeps threads parallel and spares the rest of a large machine.
    """
    if system() == "linux":
        return Surroundings(cpus=2, busy_neighbours=2 * per_cpu, alone=True)
    return Surroundings(busy_neighbours=(os.cpu_count() or 1) * per_cpu, alone=True)


def _leftover_state(setting: str | int) -> Surroundings:
    earlier = setting if isinstance(setting, int) else int(setting == "reused")
    # An empty cache for all bytecode would have every attempt compile its libraries.
    env = {"PYTHONPYCACHEPREFIX": ""}
    return Surroundings(env=env, private_home=True, rehearsals=earlier, fresh_view=True)


def _leftovers_phrase(setting: str | int) -> str:
    if setting == "fresh":
        return "fresh folders"
    return f"what {counted(setting if isinstance(setting, int) else 1, 'earlier execution')} left"


def _locale(name: str) -> Surroundings:
    if system() == "macos":  # which knows one spelling of each encoding
        name = re.sub(r"(?i)\.utf-?8$", ".UTF-8", re.sub(r"(?i)\.iso-?8859-?", ".ISO8859-", name))
    more = _ASCII_BY_DEFAULT if name in _PLAIN_LOCALES else {}
    return Surroundings(env={"LC_ALL": name, "LANG": name, **more}, hooks={"locale": name})


def _locale_phrase(name: str) -> str:
    if name not in _PLAIN_LOCALES:
        return f"the locale {name}"
    variables = " ".join(map("=".join, {"LC_ALL": name, **_ASCII_BY_DEFAULT}.items()))
    return f"ASCII as the default encoding ({variables})"


def _idle(_: FactorSetting) -> tuple[FactorSetting, ...]:
    return (_IDLE,)


def _or_idle(surroundings: Callable[[Any], Surroundings]) -> Callable[[Any], Surroundings]:
    """Extend a factor's surroundings with a placebo that only loads recrash's child code."""
    return lambda s: Surroundings(hooks={_IDLE: None}) if s == _IDLE else surroundings(s)


def _next_seeds(seed: int) -> tuple[FactorSetting, ...]:
    return tuple((seed + step) % len(_SEEDS) for step in range(1, 5))


def _other_counts(_: FactorSetting) -> tuple[FactorSetting, ...]:
    """Return numbers of CPUs on both sides of the real one."""
    real = os.cpu_count() or 1
    return tuple(min(count, 1024) for count in (1, real + 1, 4 * real) if count != real)


def _exit_phrase(setting: str) -> str:
    pause, _, late = setting.partition(" ")
    return f"a pause of {pause} {'after' if late else 'before'} the exit handlers"


FACTORS = (
    Factor(
        "test_order",
        accepts="a list of pytest's node ids, such as [tests/test_a.py::test_one]",
        read=values.test_entry,
        surroundings=lambda order: Surroundings(test_order=order, fresh_view=True),
        phrase=lambda order: f"an order of {counted(len(order), 'test')}",
        meaning="the test's outcome follows the tests that ran before it",
        advice="Undo the change in a fixture's teardown, or have each test set up what it needs.",
        takes_sites=True,
        allows_repeats=True,
    ),
    Factor(
        "hash_seed",
        accepts=f"a whole number from 0 to {values.LARGEST_SEED}",
        read=values.one_of(numbers=_SEEDS),
        surroundings=_or_idle(_hash_seed),
        placebos=_idle,
        phrase="hash seed {}".format,
        meaning="the code depends on set order, or on hash() of text",
        advice="Sort a set before its order matters, and use hashlib for a hash that must last.",
        draw=values.any_seed,
        hints=r"\bset\b|\bhash",
        recorded=lambda attempt: attempt.hash_seed,
        site="set",
        pin=Pin(
            1,
            "the result follows the order of a set, or hash() of text",
            "Sort the set before its order matters. PYTHONHASHSEED works only from outside.",
        ),
    ),
    Factor(
        "random_seed",
        accepts=f"a whole number from 0 to {values.LARGEST_SEED}",
        read=values.one_of(numbers=_SEEDS),
        surroundings=_hook("random_seed"),
        phrase="random seed {}".format,
        meaning="the outcome follows the random numbers that are drawn",
        advice="Debug with the failing seed, and handle that draw. A fixed seed only hides it.",
        draw=values.any_seed,
        hints=r"random|sample|shuffle|\bnan\b|tolerance|not (almost )?(close|equal)",
        site="draw",
        is_for_its_caller=True,
        placebos=_next_seeds,
        pin=Pin(
            1,
            "the result follows a generator that the program has not seeded",
            "Seed that generator too. Each library has its own, and so has each default_rng().",
        ),
    ),
    Factor(
        "entropy_seed",
        accepts=f"a whole number from 0 to {values.LARGEST_SEED}",
        read=values.one_of(numbers=_SEEDS),
        surroundings=_hook("entropy_seed"),
        phrase="entropy seed {}".format,
        meaning="the outcome follows the value of a UUID, a token or a temporary name",
        advice="Do not sort by such a value, or count on what it does or does not contain.",
        draw=values.any_seed,
        hints=r"uuid|token|secret|urandom",
        site="request for random bytes",
        vaguer_than="listing_order",  # random names come in a random order
        is_for_its_caller=True,
        refuses_servers=True,
        placebos=_next_seeds,
        pin=Pin(
            1,
            "the result follows a UUID, a token or a temporary name",
            "Keep that value out of the result, or derive it from a seed.",
        ),
    ),
    Factor(
        "leftover_state",
        accepts="fresh, reused, or a number of earlier executions up to 100",
        read=values.one_of("fresh", "reused", numbers=range(1, 101)),
        surroundings=_leftover_state,
        phrase=_leftovers_phrase,
        meaning="the outcome follows the files that an earlier execution leaves behind",
        advice="Look for a cache, lock or output file in the folder, HOME or the temporary folder.",
        tries=("reused", "fresh", 2, 3, 4),
        harshest=4,
        hints=r"FileExists|already exists|\bstale|\bcache|\block ?file|checkpoint",
        needs_python=False,
        slowdown=5,
        isolating="fresh",
        pin=Pin(
            "fresh",
            "the result follows what an earlier execution left behind",
            "Look for a checkpoint or a cache that it reads back.",
            is_last_resort=True,
        ),
        own_control=True,
    ),
    Factor(
        "pause",
        accepts="a list of lines, such as [cache.py:12, app/pool.py:40]",
        read=pauses.read,
        surroundings=_hook("pause"),
        phrase=pauses.phrase,
        meaning="a race: the outcome follows what else runs just before this line",
        advice="Finish this step before the others can start, or put it and theirs under one lock.",
        hints=_OF_THREADS,
        slowdown=2,
        varies_symptoms=True,
        delay=pauses.delay,
        placebos=lambda entries: (pauses.of_no_length(entries),),
        takes_sites=True,
    ),
    Factor(
        "exit_timing",
        accepts="a pause such as 200ms, or `200ms late` for one after the exit handlers",
        read=values.pause,
        surroundings=_or_idle(_hook("exit_timing")),
        placebos=_idle,
        phrase=_exit_phrase,
        meaning="something is still at work when the interpreter exits",
        advice="Stop and join daemon threads, pools and prefetchers before the last line.",
        tries=("200ms late", "200ms"),
        hints=r"shutdown|finaliz|atexit|daemon|terminate called without",
        acts_at_exit=True,
        varies_symptoms=True,
    ),
    Factor(
        "clock_delay",
        accepts="a delay such as 60ms, `60ms at reading 2` for just one, or either with `hidden`",
        read=delays.read,
        surroundings=_hook("clock_delay"),
        phrase=delays.phrase,
        meaning="the code counts on being quick: the outcome follows the time that it measures",
        advice="Give it a clock that the test controls, or a far wider margin.",
        hints=_OF_TIME,
        delay=delays.seconds_in_all,
        site="clock reading",
        one_site_tells=True,
        fragile=True,  # whatever slows it down would seem to be a second cause
    ),
    LATE_SERVER,
    Factor(
        "time_scale",
        accepts="how many times as fast time passes, from 0.001x to 1000x",
        read=values.scale,
        surroundings=_hook("time_scale"),
        phrase="clocks and timed waits at {} speed".format,
        meaning="the code counts on being quick: the outcome follows the speed of the machine",
        advice="Look for a timeout, a deadline, or a sleep that stands in for waiting on an event.",
        tries=("0.1x", "4x"),
        hints=_OF_TIME,
        slowdown=5,
        placebos=lambda _: ("1x",),
        vaguer_than="pause",
        fragile=True,
    ),
    Factor(
        "clock_resolution",
        accepts="the length of a tick, such as 16ms",
        read=lambda text: values.pause(text, ""),
        surroundings=_hook("clock_resolution"),
        phrase="a clock that ticks every {}".format,
        meaning="the code counts on two readings of the clock being different",
        advice="Allow for equal times, or use a counter. On Windows a tick can last 16 ms.",
        tries=("16ms",),
        hints=r"ZeroDivision|timestamp",
        site="clock reading",
        is_for_its_caller=True,
        one_site_tells=True,
        placebos=lambda _: ("0ms",),
        fragile=True,
    ),
    Factor(
        "busy_port",
        accepts="fixed or released",
        read=values.one_of("fixed", "released"),
        surroundings=_hook("busy_port"),
        phrase="a {} port taken".format,
        meaning="the code counts on a port being free, which another program can take",
        advice="Bind port 0, keep that socket, and ask it for its number.",
        tries=("fixed", "released"),
        hints=r"already in use|EADDRINUSE",
        placebos=_idle,
        fragile=True,
    ),
    Factor(
        "parallel_test",
        accepts="one of pytest's node ids, such as tests/test_a.py::test_one",
        read=lambda text: text if "::" in text else None,
        surroundings=lambda test: Surroundings(
            hooks={"parallel_test": test}, fresh_view=True, alone=test != _IDLE
        ),
        phrase="{} on another worker".format,
        meaning="two tests that run at once on different workers use one file or port",
        advice="Give each test its own, with tmp_path or port 0.",
        hints=r"already in use|is locked|FileExists|FileNotFound",
        delay=lambda _: 1,
        placebos=_idle,
        varies_symptoms=True,
    ),
    Factor(
        "cpu_load",
        accepts="a number of busy processes for each CPU, from 1 to 32",
        read=values.one_of(numbers=range(1, 33)),
        surroundings=_cpu_load,
        phrase="{} busy processes on each CPU".format,
        meaning="the code counts on something being quick",
        advice="Look for a timeout, a deadline, or a sleep that stands in for waiting on an event.",
        tries=(4,),
        harshest=10,
        hints=_OF_TIME,
        needs_python=False,
        slowdown=8,
        rivals=("thread_switching", "exit_timing"),
        vaguer_than="clock_delay",
    ),
    Factor(
        "op_determinism",
        accepts="on",
        read=lambda text: "on" if text.lower() in ("on", "true") else None,
        surroundings=_hook("op_determinism"),
        phrase=lambda _: "deterministic operations",
        meaning="the outcome follows the order in which the framework's threads finish",
        advice="Call tf.config.experimental.enable_op_determinism() at the start.",
        slowdown=3,
        pin=Pin(
            "on",
            "the result follows the order in which TensorFlow's or PyTorch's own threads finish",
            "Call tf.config.experimental.enable_op_determinism(), or"
            " torch.use_deterministic_algorithms(True).",
            is_last_resort=True,
        ),
    ),
    Factor(
        "thread_switching",
        accepts="rare, often or constant",
        read=values.one_of("rare", "often", "constant"),
        surroundings=_hook("thread_switching"),
        phrase="{} thread switches".format,
        meaning="threads race: the outcome follows how they take turns",
        advice="Guard what the threads share with a lock, or wait for the thread before going on.",
        tries=("constant", "often", "rare"),
        placebos=_idle,
        pin=Pin(
            "rare",
            "the result follows the order in which the program's threads take turns",
            "Gather what the threads compute in a fixed order, and give each its own generator.",
            is_last_resort=True,
        ),
        hints=_OF_THREADS,
        slowdown=2,
        rivals=("cpu_load", "exit_timing"),
        vaguer_than="pause",
        varies_symptoms=True,
    ),
    Factor(
        "concurrency",
        accepts="alone, or a number of copies from 2 to 64",
        read=values.one_of("alone", numbers=range(2, 65)),
        surroundings=lambda n: Surroundings(copies=1 if n == "alone" else n, alone=True),
        phrase=lambda n: "nothing else running" if n == "alone" else f"{n} copies at once",
        meaning="executions that overlap get in each other's way",
        advice="Look for a fixed port, path or lock, and give each process its own.",
        tries=(4, "alone"),
        harshest=12,
        hints=r"already in use|is locked|BlockingIO|FileExists|FileNotFound|\bbusy\b",
        needs_python=False,
        slowdown=4,
        own_control=True,
        rivals=("cpu_load",),
        isolating="alone",
        varies_symptoms=True,
    ),
    Factor(
        "thread_count",
        accepts="a number of threads from 1 to 1024",
        read=values.one_of(numbers=range(1, 1025)),
        surroundings=_or_idle(_thread_count),
        placebos=_idle,
        phrase=lambda count: f"pools of {counted(count, 'thread')}",
        meaning="the outcome follows the number of CPUs, or the size of a thread pool",
        advice="Check how the work is divided among workers, and what those workers share.",
        tries=(1, 7, 16),
        blind_spot=BlindSpot(
            _other_counts,
            "it comes whenever Python gives another number of CPUs than the system does",
        ),
        pin=Pin(
            1,
            "the result follows the order in which a pool's threads or workers finish",
            "Gather the workers' results in a fixed order, or allow for rounding with --tolerance.",
            is_last_resort=True,
        ),
        hints=r"\bomp\b|openmp|blas|\bmkl|eigen|thread ?pool|workers|cpu_count",
        slowdown=3,
        rivals=("thread_switching", "cpu_load"),
        vaguer_than="pause",
        varies_symptoms=True,
    ),
    Factor(
        "gc",
        accepts="off, eager, or a line, as in `at test_a.py:12` or `stray at test_a.py:12`",
        read=values.collection,
        surroundings=_hook("gc"),
        phrase=_collection_phrase,
        meaning="the outcome follows when the garbage collector runs",
        advice="Look for a weak reference, a __del__, or a pointer that outlives its owner.",
        tries=("eager", "off"),
        placebos=_idle,
        hints=r"weak|ReferenceError|__del__|finaliz|garbage|open files|closed file|Bad file desc",
        slowdown=3,
        rivals=("cpu_load",),
    ),
    Factor(
        "empty_arrays",
        accepts="nan, huge or zeros",
        read=values.one_of("nan", "huge", "zeros"),
        surroundings=_hook("empty_arrays"),
        phrase="empty arrays that hold {}".format,
        meaning="an array is read before it is filled, so the outcome follows what memory held",
        advice="Use zeros or full in the place of empty, or fill every element.",
        tries=("nan", "huge", "zeros"),
        hints=r"\bnan\b|invalid value|overflow",
        site="array",
        placebos=_idle,
        pin=Pin(
            "zeros",
            "the result follows what an array holds before it is filled",
            "Use zeros or full in the place of empty, or fill every element.",
        ),
    ),
    Factor(
        "allocator",
        accepts="guard, padded, debug, poisoned or zeroed",
        read=values.one_of(*_GUARD_MODES, *_ALLOCATORS),
        surroundings=_allocator,
        phrase="the {} allocator".format,
        meaning="the outcome follows what freed or new memory holds, or how it is reused",
        advice="Look for a use after free, an overrun, or memory that is read before it is set.",
        tries=tuple(_ALLOCATORS),
        placebos=lambda kind: ("padded",) if kind == "guard" else (),
        pin=Pin(
            "zeroed",
            "the result follows what new memory happens to hold",
            "Look for an array that is read before it is filled, such as one from torch.empty or"
            " numpy.empty.",
            is_last_resort=True,
        ),
        delay=lambda kind: 30 if kind in _GUARD_MODES else 0,
        hints=r"SIGSEGV|SIGBUS|malloc|\bfree\(|corrupt|ctypes|cffi",
        needs_python=False,
        slowdown=2,
        rivals=("cpu_load",),
        varies_symptoms=True,
    ),
    Factor(
        "timezone",
        accepts="a zone's name, such as Asia/Kathmandu",
        read=values.name,
        surroundings=_or_idle(
            lambda zone: Surroundings(env={"TZ": zone}, hooks={"timezone": zone})
        ),
        placebos=_idle,
        phrase="the time zone {}".format,
        meaning="the code depends on the local time zone",
        advice="Look for naive datetimes, or local time mixed with UTC.",
        tries=("Pacific/Kiritimati", "America/New_York", "Asia/Kathmandu", "Etc/GMT+12", "UTC"),
        hints=r"time ?zone|\butc|tzinfo|offset-(naive|aware)|\bdst\b",
        may_be_missing=True,
        needs_python=False,
    ),
    Factor(
        "clock",
        accepts="a local date and time from 1971 to 2200, such as 2028-02-29T23:59:59",
        read=values.moment,
        surroundings=_hook("clock"),
        phrase="the clock at {}".format,
        meaning="the outcome follows the date or the time of day",
        advice="Read the clock once and pass it on; check the arithmetic at the ends of units.",
        tries=_MOMENTS,
        draw=values.any_moment,
        hints=r"date|strptime|\b(day|month|year|hour|minute|second)s?\b|expired|timestamp",
        own_control=True,  # the times of files do not move with it
        placebos=_idle,
        blind_spot=BlindSpot(
            values.moments_further_from_now,
            "it comes whenever Python's clock is that far from the real time, which files,"
            " databases, servers and compiled code keep. A date that expires would look the same",
            uses=("OTHER_CLOCK", "PROCESSES", "NATIVE"),
        ),
        site="clock reading",
        pin=Pin(
            _MOMENTS[-1],
            "the result follows the time at which the program runs",
            "Take seeds and names from something other than the clock.",
        ),
    ),
    Factor(
        "locale",
        accepts="a locale's name, such as C or de_DE.UTF-8",
        read=values.name,
        surroundings=_or_idle(_locale),
        placebos=_idle,
        phrase=_locale_phrase,
        meaning="the code depends on the default encoding, or on the locale's formats",
        advice="Pass encoding= wherever text is opened, and keep locale formats out of data.",
        tries=("C", "de_DE.UTF-8", "en_US.ISO-8859-1", "C.UTF-8"),
        hints=r"Unicode|codec|locale|encoding",
        may_be_missing=True,
        site="file",
        needs_python=False,
    ),
    Factor(
        "listing_order",
        accepts=f"sorted, reversed, or a seed to shuffle with, up to {values.LARGEST_SEED}",
        read=values.one_of("sorted", "reversed", numbers=_SEEDS),
        surroundings=_hook("listing_order"),
        phrase=lambda o: f"{o} listings" if isinstance(o, str) else f"listings shuffled by {o}",
        meaning="the code depends on the order in which a folder's files are listed",
        advice="Put sorted() around os.listdir, glob, os.walk or iterdir.",
        tries=("reversed", "sorted"),
        draw=values.any_seed,
        hints=r"listdir|glob|scandir|iterdir|\border\b",
        site="listing",
        placebos=_idle,
        pin=Pin(
            "sorted",
            "the result follows the order in which a folder's files are listed",
            "Put sorted() around os.listdir, glob, os.walk or iterdir.",
        ),
    ),
    Factor(
        "row_order",
        accepts="reversed",
        read=values.one_of("reversed"),
        surroundings=_hook("row_order"),
        phrase=lambda _: "reversed rows",
        meaning="the code depends on the order of rows from a query that has no ORDER BY",
        advice="Add ORDER BY to the query, or compare the rows without their order.",
        tries=("reversed",),
        hints=r"\border\b|\brows?\b|queryset|at index \d+ diff",
        site="query",
        is_for_its_caller=True,
        placebos=_idle,
    ),
    Factor(
        "source_edit",
        accepts="a number of lines to add (or, if negative, to remove), from -1000 to 1000",
        read=values.one_of(numbers=range(-1000, 1001)),
        surroundings=_hook("source_edit"),
        phrase=lambda n: f"the source moved {counted(abs(n), 'line')} {'up' if n < 0 else 'down'}",
        meaning="something reads the source from disk after the import, so saving a file breaks it",
        advice="Do not save a file while it runs: run from a copy, or have the source read sooner.",
        tries=(1, 4, -3, 12),
        placebos=lambda _: (0,),
        # Whatever compiles Python functions from their source text.
        hints=r"inspect\.py|linecache|getsource|source code|changed on disk|autograph|\btf__"
        r"|in (user|converted) code|torch.jit|TorchScript|triton|taichi",
    ),
    NAN_CHECK,
    PREEMPTION,
    Factor(
        "aslr",  # last, so that its hook sees the heap as the others have left it
        accepts=f"off, or the number of a fixed layout, up to {values.LARGEST_SEED}",
        read=values.one_of("off", numbers=_SEEDS),
        surroundings=lambda layout: Surroundings(
            fixed_addresses=True, hooks={} if layout == "off" else {"layout": layout}
        ),
        phrase=lambda n: "fixed addresses" if n == "off" else f"fixed addresses in layout {n}",
        meaning="the outcome follows where objects lie in memory",
        advice="Look for an order or a key from id() or a default hash, or for a stray pointer.",
        tries=("off",),
        draw=values.any_seed,
        hints=r"\bid\(|address|\balign",
        fragile=True,
        placebos=lambda layout: () if layout == "off" else _next_seeds(layout),
        pin=Pin(
            1,
            "the result follows where objects lie in memory",
            "Look for a set of objects that hash by address, or for a seed or an order from id().",
            is_last_resort=True,
        ),
    ),
)

BY_NAME = {factor.name: factor for factor in FACTORS}


TEST_ORDER, PAUSE, CLOCK = (BY_NAME[name] for name in ("test_order", "pause", "clock"))
ALLOCATOR = BY_NAME["allocator"]
RANDOM_SEED, CLOCK_DELAY = BY_NAME["random_seed"], BY_NAME["clock_delay"]
HASH_SEED, OVERLAP = BY_NAME["hash_seed"], BY_NAME["concurrency"]
ENTROPY_SEED, TIME_SCALE = BY_NAME["entropy_seed"], BY_NAME["time_scale"]
BUSY_PORT, PARALLEL_TEST, GC = (BY_NAME[name] for name in ("busy_port", "parallel_test", "gc"))
