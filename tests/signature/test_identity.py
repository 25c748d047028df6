from dataclasses import replace

import pytest

from recrash.model.bug import Bug
from recrash.model.crash import Crash, Kind, NativeFrame, PythonFrame
from recrash.model.rules import UserRule, UserRules
from recrash.signature import Signer, is_same_bug

SITE = "/opt/venv/lib/python3.11/site-packages/"
ABORT = (NativeFrame(None, "libc.so.6", 0x8AEEC), NativeFrame("abort", "libc.so.6"))
CTYPES = (
    NativeFrame(None, "libffi.so.8", 0x6F7A),
    NativeFrame("_ctypes_callproc", "_ctypes.cpython-311-x86_64-linux-gnu.so"),
    NativeFrame("_PyEval_EvalFrameDefault", "python3.11"),
    NativeFrame("main", "embedder"),
)


def raised(type, message, *places):
    frames = (place.rpartition(":") for place in places or ("load",))
    stack = tuple(PythonFrame(function, file or "app.py", 1) for file, _, function in frames)
    return Crash(Kind.EXCEPTION, type, message, python_stack=stack)


def died(*frames, kind=Kind.SIGNAL, message=None, caller="load"):
    own = (NativeFrame(each, "libmesh.so") if isinstance(each, str) else each for each in frames)
    python = (PythonFrame(caller, "app.py", 1),)
    return Crash(kind, None, message, "SIGSEGV", python_stack=python, native_stack=(*own, *CTYPES))


def id_of(crash, **rules):
    return Signer(UserRules(**rules)).sign(crash).signature.id


@pytest.mark.parametrize(
    ("type", "one", "other"),
    [
        ("KeyError", "'alice'", "4172"),
        ("OSError", "caf\u00e9 is closed", "cafe\u0301 is closed"),
        ("KeyError", "'Ann Lee'", "('a', 3)"),
        ("ValueError", "1 row is bad at 0x7f3a", "250 rows is bad at 0x55d0c1"),
        ("ValueError", "unknown user: alice", "unknown user: bob"),
        ("ValueError", "shapes (2,3) and (4,) differ", "shapes (None, 7, 1) and () differ"),
        ("ValueError", "no tokens in ['a', 'b']", "no tokens in []"),
        ("OSError", "cannot lock /tmp/tmpab_cdefg/x now", r"cannot lock C:\Users\Ann Lee\x now"),
        ("OSError", "[Errno 111] Connection refused", "[Errno 61] Connection refused"),
        ("RuntimeError", "job 3f2a-77c1 failed. Try again.", "job 9b1e-0aa4 failed"),
        ("AssertionError", None, "assert 'tea' == 'coffee'"),
        ("AssertionError", "3 != 4", "'a b c' != 'd'"),
        ("ZeroDivisionError", "float division by zero", "division by zero"),
        ("NameError", "name 'x' is not defined", "name 'x' is not defined. Did you mean: 'y'?"),
        ("TypeError", "f() missing 1 required positional argument: 'a'",
         "A.f() missing 2 required positional arguments: 'a' and 'b'"),
    ],
)  # fmt: skip
def test_data_and_wording_do_not_split_a_bug(type, one, other):
    assert id_of(raised(type, one)) == id_of(raised(type, other))


PANDAS = (SITE + "pandas/core/indexes/base.py:get_loc", SITE + "pandas/core/frame.py:__getitem__")
JSON = "/usr/lib/python3.11/json/decoder.py:raw_decode"


def test_different_bugs_stay_apart():
    crashes = [
        raised("AssertionError", None, "load"),
        raised("AssertionError", None, "save"),
        raised("AssertionError", None, "a.py:<module>"),
        raised("AssertionError", None, "b.py:<module>"),
        raised("KeyError", "'a'", "load"),
        raised("KeyError", "'a'", *PANDAS, "clean"),
        raised("KeyError", "'a'", *PANDAS, "merge"),
        raised("JSONDecodeError", "Expecting value", JSON, "load"),
        raised("JSONDecodeError", "Expecting value", JSON, "save"),
        raised("ValueError", "rate must be positive"),
        raised("ValueError", "name is empty"),
        raised("IndexError", "list index out of range", "encoder.py:forward"),
        raised("IndexError", "list index out of range", "decoder.py:forward"),
        raised("AttributeError", "'NoneType' object has no attribute 'shape'"),
        raised("AttributeError", "'NoneType' object has no attribute 'close'"),
        raised("ModuleNotFoundError", "No module named 'h5py'"),
        raised("ModuleNotFoundError", "No module named 'h3py'"),
        raised("ImportError", "libGL.so.1: cannot open shared object file", "<module>"),
        raised("ImportError", "libcuda.so.1: cannot open shared object file", "<module>"),
        raised("KeyError", "'a'", "index.pyx:pandas._libs.index.IndexEngine.get_loc", "sort"),
        raised("KeyError", "'a'", "index.pyx:pandas._libs.index.IndexEngine.get_loc", "join"),
        died("mesh::read(int*)"),
        died("mesh::write(int*)"),
        died(NativeFrame(None, "libmesh.so", 0x1100), "entry"),
        died(NativeFrame(None, "libmesh.so", 0x1200), "entry"),
        died(*ABORT, caller="load"),
        died(*ABORT, caller="save"),
        died(*ABORT, "a()", kind=Kind.CPP_EXCEPTION, message="vector::reserve"),
        died(*ABORT, "b()", kind=Kind.CPP_EXCEPTION, message="vector::reserve"),
        died(kind=Kind.CHECK, message="Check failed: rows > 0 (0 vs. 0)"),
        died(kind=Kind.CHECK, message="Check failed: rows < 0 (0 vs. 0)"),
        died("wait()", kind=Kind.TIMEOUT, caller="load"),
        died("wait()", kind=Kind.TIMEOUT, caller="save"),
        Crash(Kind.EXIT, exit_code=1),
        Crash(Kind.EXIT, exit_code=2),
        Crash(Kind.OUTPUT, message="loss: nan"),
        Crash(Kind.OUTPUT, message="loss: inf"),
    ]
    assert len(set(map(id_of, crashes))) == len(crashes)


def test_where_a_package_is_installed_does_not_count():
    files = (SITE + "nets/model.py", "/tmp/x1/model.py", r"C:\py\Lib\site-packages\nets\model.py")
    assert len({id_of(raised("KeyError", "1", f"{file}:forward")) for file in files}) == 1


def test_recursion_has_one_id_wherever_the_stack_ran_out():
    limit = "maximum recursion depth exceeded"
    one = raised("RecursionError", limit, *["even", "odd"] * 50, "main")
    other = raised("RecursionError", limit + " in comparison", "log", *["odd", "even"] * 50)
    assert id_of(one) == id_of(other)
    assert id_of(died(*["a()", "b()"] * 60)) == id_of(died("leaf()", *["b()", "a()"] * 60))


def test_the_autograph_ghost_has_an_id_for_each_function_and_a_likely_cause():
    old = (
        "in user code:\n\n    TypeError: tf__update() missing 5 required positional arguments: 'a'"
    )
    new = (
        "in user code:\n\n\n    TypeError: outer_factory.<locals>.inner_factory.<locals>."
        "tf__learn() missing 1 required positional argument: 'xs'"
    )
    signed = Signer().sign(raised("TypeError", old, "fit"))
    assert signed.signature.id != id_of(raised("TypeError", new, "<module>"))
    assert signed.signature.id == id_of(raised("TypeError", new.replace("learn", "update"), "run"))
    assert signed.crash.notes[0].startswith("Likely cause: the call lacks an argument")
    assert Signer().sign(signed.crash) == signed


def test_a_resource_of_the_wrong_type():
    def wrong(expected, got, *places):
        said = f"Trying to access resource using the wrong type. Expected {expected} got {got}"
        return Signer().sign(raised("errors.InvalidArgumentError", said, *places))

    mac = wrong("N3tsl5TableE", "N3tsl5TableE [Op:Split]", "tokenize")
    windows = wrong("class tsl::Table", "class tsl::Table", "predict")
    analogue = wrong("N3tsl5TableE", "N3tsl3VarE", "tokenize")
    assert mac.signature.id == windows.signature.id != analogue.signature.id
    assert (len(mac.crash.notes), len(analogue.crash.notes)) == (1, 0)


def test_a_live_remote_traceback_is_named_after_the_worker():
    text = (
        '"""\nTraceback (most recent call last):\n  File "w.py", line 1, in score\nKeyError: 1\n"""'
    )
    cause = Crash(Kind.EXCEPTION, "multiprocessing.pool.RemoteTraceback", text)
    crash = replace(raised("KeyError", "1", "main"), cause=cause)
    assert Signer().sign(crash).signature.title == "KeyError in score"


def test_a_group_is_the_set_of_its_members():
    a, b = raised("KeyError", "1"), raised("OSError", "disk is full")
    group = raised("ExceptionGroup", "failed", "gather")
    assert id_of(replace(group, members=(a, b))) == id_of(replace(group, members=(b, a, b)))
    assert (
        id_of(replace(group, members=(a, a))) == id_of(a) != id_of(replace(group, members=(a, b)))
    )


@pytest.mark.parametrize(
    ("crash", "title"),
    [
        (died(*ABORT, "void ns::Op<float>::Run(int) const"), "SIGSEGV in Op::Run"),
        (died(*ABORT), "SIGSEGV in load"),
        (died("handler()", "<signal handler called>", "fill(int)"), "SIGSEGV in fill"),
        (died(NativeFrame(None, "libm3.so", 16), "entry"), "SIGSEGV in libm3.so+0x10 under entry"),
        (died("__pyx_pw_4mesh_4core_13load"), "SIGSEGV in mesh.core.load"),
        (died(kind=Kind.TIMEOUT, message="still running after 2 s"), "Timeout in load"),
        (Crash(Kind.EXIT, exit_code=3), "Exit code 3"),
    ],
)
def test_titles(crash, title):
    assert Signer().sign(crash).signature.title == title


def test_similar():
    similar, said = Signer().similar, "expected a tensor, got None"
    assert similar(raised("TypeError", said, "fit"), raised("TypeError", said, "renamed"))
    assert similar(raised("KeyError", "'a'", "fit"), raised("KeyError", "'a'", "renamed"))
    assert similar(died("mesh::read()"), replace(died(), native_stack=()))
    peeks = (raised(None, None, "/usr/lib/python3.9/ctypes/a.py:string_at", f) for f in "fg")
    assert similar(*(replace(crash, kind=Kind.SIGNAL, signal="SIGSEGV") for crash in peeks))
    assert not similar(raised("KeyError", "'a'", "fit"), raised("KeyError", "'b'", "save"))
    assert not similar(raised("TypeError", said), raised("ValueError", said))
    assert not similar(raised("TypeError", said), raised("TypeError", "is not serializable"))
    assert not similar(died("mesh::read()"), died("mesh::write()"))


def shows(crash, **bug):
    return is_same_bug(Bug(**bug), crash, id_of(crash), Signer())


def test_a_crash_reproduces_a_report_that_lacks_its_native_stack():
    report = replace(died(), native_stack=())
    assert shows(died("mesh::read()"), report=report)
    assert not shows(died("mesh::read()", caller="save"), report=report)
    assert not shows(died("mesh::read()"), report=died("mesh::write()"))


def test_a_bug_is_any_of_its_symptoms_that_fits_its_description():
    one, other, third = (raised("KeyError", "'a'", name) for name in ("get", "pop", "set"))
    symptoms = frozenset(map(id_of, (one, other)))
    assert [shows(crash, symptoms=symptoms) for crash in (one, other, third)] == [True, True, False]
    assert not shows(one, symptoms=symptoms, types=("ValueError",))


def test_an_offset_in_a_stripped_library_moves_with_its_build():
    def stripped(offset, library="libmesh.so", **more):
        return died(NativeFrame(None, library, offset), **more)

    examples = (stripped(0x10),)
    assert shows(stripped(0x99), examples=examples)
    assert not shows(stripped(0x99), symptoms=frozenset(map(id_of, examples)))
    assert not shows(stripped(0x99, "libother.so"), examples=examples)
    assert not shows(stripped(0x99, caller="save"), examples=examples)
    assert not shows(died("mesh::write()"), examples=(died("mesh::read()"),))


def test_a_user_can_skip_frames_and_blank_text():
    crash = raised("OSError", "tenant acme is over quota", "retry_once", "upload")
    other = raised("OSError", "tenant zeta is over quota", "upload")
    rules = {"skip_frames": ("retry_*",), "blank": (r"tenant \w+",)}
    assert id_of(crash) != id_of(other)
    assert id_of(crash, **rules) == id_of(other, **rules)


def test_a_user_can_merge_split_name_and_link():
    a, b, c = raised("KeyError", "'x'"), raised("KeyError", "'y'"), raised("OSError", "no", "send")
    merge = (UserRule(ids=(id_of(a), id_of(c)), merge=True, name="Flaky mirror"),)
    assert id_of(a, rules=merge) == id_of(c, rules=merge) != id_of(a)
    split = (UserRule(type="KeyError", split=r"'(\w+)'"),)
    assert id_of(a, rules=split) != id_of(b, rules=split)
    assert id_of(c, rules=split) == id_of(c)
    signer = Signer(UserRules(rules=(UserRule(frame="se*", name="Mirror", link="BUG-7"),)))
    signed = signer.sign(signer.sign(c).crash)
    assert (signed.signature.id, signed.signature.title) == (id_of(c), "Mirror")
    assert signed.crash.notes == ("Tracked at: BUG-7",)
