from importlib.util import find_spec

import pytest

from recrash.factors import surroundings_for
from recrash.model.attempt import Outcome
from recrash.model.repro import Step
from recrash.supervise.warm import parents
from recrash.supervise.warm.preload import Imports, find_imports
from supervising import functions, linux_only

pytestmark = linux_only


@pytest.fixture
def warm(attempt, write, tmp_path, monkeypatch):
    """Warm attempts that can import `heavy`, which logs each import. Parents are never replaced."""
    monkeypatch.setattr(parents, "SERVICE_PER_START", 10**9)
    monkeypatch.setattr(parents, "SECONDS_FOR_VARIETY", 0)
    log = write("imports", "")
    write(
        "site/heavy.py",
        f"""
        import os
        MODE, state = os.environ.get("MODE"), []
        with open({str(log)!r}, "a") as log: log.write(".")
        """,
    )

    def warm(what, env=None, **options):
        env = {"PYTHONPATH": str(tmp_path / "site"), **(env or {})}
        return attempt(what, **{"warm": True, "env": env, "share": (str(log),), **options})

    warm.imports = lambda: len(log.read_text())
    return warm


def test_one_parent_serves_many_scripts_and_no_fork_sees_another(warm):
    code = "import heavy, random; heavy.state.append({}); print(heavy.state, random.random())"
    made = [warm(code.format(number), seed=number) for number in range(3)]
    assert [each.output.split()[0] for each in made] == ["[0]", "[1]", "[2]"]
    assert len({each.output.split()[1] for each in made}) == 3
    assert all(each.warm and not each.notes for each in made) and warm.imports() == 1


@pytest.mark.parametrize("step", [Step(script="look.py", args=("-x",)), Step(module="look")])
def test_a_fork_looks_and_fails_like_a_fresh_interpreter(warm, python, write, tmp_path, step):
    write(
        "stage/look.py",
        """
        import heavy, os, sys
        print(sys.argv, sys.path, __name__, sys.modules["__main__"].heavy.MODE)
        print(sorted(os.environ.items()), os.listdir("/dev/fd"), sys.stdin.read())
        def fail(): raise KeyError(1)
        fail()
        """,
    )
    options = {"python": python, "cwd": str(tmp_path / "stage")}
    forked, fresh = warm(step, **options), warm(step, warm=False, **options)
    assert forked.warm and not fresh.warm
    assert forked.output.splitlines()[:2] == fresh.output.splitlines()[:2]
    assert "helper" not in forked.output
    assert functions(forked.crash.python_stack) == functions(fresh.crash.python_stack)
    assert (forked.crash.type, forked.crash.exit_code) == ("KeyError", 1)


@pytest.mark.parametrize("capture", ["auto", "output"])
def test_a_fork_is_captured_and_contained(warm, capture):
    code = "import heavy, os, time\nif not os.fork(): os.setsid(); time.sleep(600)\nos.abort()"
    made = warm(code, capture=capture)
    assert (made.warm, made.crash.signal) == (True, "SIGABRT")
    assert functions(made.crash.python_stack) == (["<module>"] if capture == "auto" else [])
    assert made.notes[0].startswith("leaked 1 process")
    assert warm("import heavy, time; time.sleep(600)", timeout=0.2).crash.kind == "timeout"
    assert warm("import heavy").outcome == Outcome.PASSED and warm.imports() == 1


def test_a_replaced_parent_brings_a_new_hash_seed_which_is_the_one_recorded(attempt, monkeypatch):
    monkeypatch.setattr(parents, "SERVICE_PER_START", 10**9)
    monkeypatch.setattr(parents, "SECONDS_FOR_VARIETY", 10**9)
    made = [attempt("print(hash('x'))", warm=True, seed=seed) for seed in range(4)]
    first, second, third, fourth = made
    assert first.output != second.output == third.output != fourth.output
    pinned = attempt("print(hash('x'))", env={"PYTHONHASHSEED": str(third.hash_seed)})
    assert pinned.output == second.output


@pytest.mark.skipif(not find_spec("numpy"), reason="needs NumPy")
def test_numpy_is_reseeded_and_its_threads_do_not_forbid_a_fork(warm):
    code = "import numpy.random; print((numpy.random.rand(99, 99) @ numpy.ones(99))[0])"
    first, second = warm(code), warm(code)
    assert first.warm and first.output != second.output


@pytest.mark.parametrize(
    "setting", ["os.environ['MODE'] = 'fast'", "os.environ['MODE'] = 'FAST'.lower()"]
)
def test_a_variable_set_before_an_import_reaches_that_import(warm, setting):
    assert warm(f"import os\n{setting}\nimport heavy\nprint(heavy.MODE)").output == "fast\n"


@pytest.mark.parametrize(
    ("module", "why"),
    [
        ("import _thread, time; _thread.start_new(time.sleep, (600,))", "left threads running"),
        ("import subprocess; cat = subprocess.Popen(['cat'], stdin=-1)", "left processes"),
        ("import os; os.abort()", "died while it made its imports"),
        ("1 / 0", "importing risky raised ZeroDivisionError"),
    ],
)
def test_a_parent_that_cannot_be_forked_gives_way_to_a_fresh_one(warm, write, module, why):
    write("site/risky.py", module)
    made = warm("import risky")
    assert made.outcome != Outcome.ERROR and not made.warm and why in made.notes[-1]


@pytest.mark.parametrize("surroundings", [{"fixed_addresses": True}, {"private_home": True}])
def test_surroundings_that_a_fork_cannot_have_get_a_fresh_interpreter(warm, surroundings):
    made = warm("import heavy", surroundings=surroundings)
    assert not made.warm and "before the interpreter starts" in made.notes[0]


def test_variables_get_a_parent_that_was_started_with_them(warm):
    code = "import heavy, os; print(hash('x'), os.environ.get('PYTHONHASHSEED'))"
    pinned = vars(surroundings_for({"hash_seed": 7}))
    made = [warm(code, surroundings=each) for each in (pinned, {}, pinned)]
    assert all(each.warm for each in made) and warm.imports() == 2
    assert made[2].output == warm(code, warm=False, surroundings=pinned).output != made[1].output
    assert made[2].hash_seed == 7


def test_a_replaced_function_reaches_those_who_imported_it_by_name(warm, write):
    write(
        "site/early.py",
        """
        import dataclasses
        from time import time
        def default(now=time): return now()
        class Holder: now = staticmethod(time)
        @dataclasses.dataclass
        class Record: made: float = dataclasses.field(default_factory=time)
        def readings(): return time(), default(), Holder.now(), Record().made
        """,
    )
    code = "import early; print(*(round(each / 1e8) for each in early.readings()))"
    made = warm(code, surroundings={"hooks": {"clock": "2001-09-09T01:46:40"}})
    assert (made.warm, made.output) == (True, "10 10 10 10\n")


def test_a_named_seed_is_refused_only_where_a_fork_would_draw_otherwise(warm, write):
    write("site/fake.py", "import random; shared = random.Random()")
    asked = {"surroundings": {"hooks": {"random_seed": 3}}}
    early = "import fake, random\nprint(fake.shared.random(), random.Random().random())"
    forked = warm(early, **asked)
    assert (forked.warm, forked.output) == (True, warm(early, warm=False, **asked).output)
    assert not warm("import random\nown = random.Random()\nimport fake", **asked).warm


def test_a_fork_is_confined_to_its_cpus(warm):
    made = warm("import os; print(len(os.sched_getaffinity(0)))", surroundings={"cpus": 1})
    assert (made.warm, made.output) == (True, "1\n")


def test_preload_can_name_the_repros_own_module_and_follows_its_changes(warm, write, tmp_path):
    options = {"stage": tmp_path / "stage", "preload": ("model",)}
    write("stage/model.py", "import heavy; SIZE = 1")
    assert [warm("import model; print(model.SIZE)", **options).output for _ in "12"] == ["1\n"] * 2
    assert warm.imports() == 1
    write("stage/model.py", "import heavy; SIZE = 22")
    assert warm("import model; print(model.SIZE)", **options).output == "22\n"


def test_imports_are_found_through_the_repros_own_modules(write, tmp_path):
    write("models/__init__.py", "from . import net")
    write("models/net.py", "from keras import layers\nimport models")
    write("numpy/notes.txt", "")
    script = write(
        "train.py",
        """
        import json, os, typing
        def main(): import scipy.stats
        os.environ.setdefault("LEVEL", "3")
        import numpy as np, models
        if typing.TYPE_CHECKING: import pandas
        """,
    )
    assert find_imports(str(script), str(tmp_path), frozenset()) == Imports(
        ("numpy", "keras", "keras.layers", "scipy.stats"), (("LEVEL", "3"),)
    )


def test_a_compiled_class_that_has_never_been_used_does_not_stop_forks(warm, python, write):
    write("site/early.py", "import _socket")
    assert warm("import early", python=python).warm
