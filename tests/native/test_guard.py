import subprocess

import pytest

from supervising import linux_only

pytestmark = linux_only
WITHOUT_MARKERS = {"RECRASH_NO_GUARD_MARKERS": "1"}


def crash_of(result):
    return result["signatures"][0]["crash"]


@pytest.mark.parametrize(
    ("bug", "problem", "where", "env"),
    [
        ("off_by_one", "heap overflow", "0 bytes past a 64-byte block", None),
        ("off_by_one", "heap overflow", "0 bytes past a 64-byte block", WITHOUT_MARKERS),
        ("no_room_for_the_zero", "heap overflow", "past a 21-byte block", None),
        ("negative_index", "heap underflow", "8 bytes before a 96-byte block", None),
        ("read_before_the_start", "heap underflow", "16 bytes before a 96-byte block", None),
        ("stale_after_realloc", "use after free", "a 64-byte block that was freed", None),
        ("dropped_reference", "use after free", "that was freed", WITHOUT_MARKERS),
        ("freed_twice", "double free", "a 4000-byte block", None),
    ],
)
def test_it_stops_at_the_faulty_line(guarded, source_line, bug, problem, where, env):
    crash = crash_of(guarded(f"in_c.{bug}(8)", env=env))
    own = [frame for frame in crash["native_stack"] if (frame["file"] or "").endswith("in_c.c")]
    assert f"/* {bug} */" in source_line(own[0]["line"])
    assert (crash["block"]["problem"], crash["culprit"]) == (problem, bug)
    assert where in crash["message"]
    assert crash["block"]["allocated"]["python"]["line"] == 2
    assert bool(crash["block"]["freed"]) is ("free" in problem)


@pytest.mark.parametrize("env", [None, WITHOUT_MARKERS])
def test_healthy_code_passes_however_much_it_holds(guarded, env):
    code = """
import os, threading
held = [bytes(40 + n % 500) for n in range(40_000)]
worker = threading.Thread(target=lambda: [in_c.healthy(n) for n in range(8, 99)])
worker.start(), worker.join()
os.waitpid(os.fork() or os._exit(0), 0)
"""
    assert guarded(code, "memory: 80MiB", env)["verdict"] == "passed"


def test_explain_lists_the_scattered_crashes_as_one_bug(guarded, recrash, write):
    write("twice.py", "import in_c\nkept = [in_c.freed_twice(8) for _ in range(50)]\ndel kept")
    found = recrash.json("explain", "twice.py", "-n", 8, "-o", "recipe.yaml", "--budget", "5m")
    (cause,) = found["causes"]
    assert found["signature"]["title"] == "Double free in freed_twice"
    assert found["other_symptoms"]
    assert cause["places"][0]["source"].endswith("/* freed_twice */")
    assert {"allocated", "freed", "caller"} <= {place["role"] for place in cause["places"]}
    assert recrash("run", "recipe.yaml", "-n", 1).returncode == 0


def test_explain_finds_a_bad_read_that_never_fails(guarded, recrash, write):
    write("quiet.py", "import in_c\nin_c.read_before_the_start(8)")
    found = recrash.json("explain", "quiet.py", "-n", 2, "--budget", "5m")
    assert found["recipe"]["factors"] == {"allocator": "guard"}


def test_with_no_compiler_it_says_what_to_install(guarded, recrash, tmp_path):
    env = {"CC": "no-such-compiler", "RECRASH_CACHE": str(tmp_path / "empty")}
    assert "Install a C compiler" in guarded("pass", env=env)["reason"]
    assert "Install a C compiler" in recrash("doctor", env=env).stdout


def test_lines_and_inlined_calls_change_no_signature(guarded, recrash, tmp_path):
    def objcopy(*words):
        subprocess.run(["objcopy", *words], cwd=tmp_path, check=True)

    whole = guarded("in_c.off_by_one(8)")["signatures"][0]
    assert [(f["function"], f["inlined"]) for f in whole["crash"]["native_stack"][:2]] == [
        ("put", True),
        ("off_by_one", False),
    ]
    assert "|     slots[at] = -at;" in recrash("show").stdout
    assert "slots[at] = -at;" in recrash("report", "--format", "html").stdout
    objcopy("--only-keep-debug", "in_c.so", "in_c.debug")
    objcopy("--strip-debug", "in_c.so")
    assert guarded("in_c.off_by_one(8)")["signatures"][0]["id"] == whole["id"]
    objcopy("--strip-all", "in_c.so")
    stripped = guarded("in_c.off_by_one(8)")["signatures"][0]
    objcopy("--add-gnu-debuglink=in_c.debug", "in_c.so")
    apart = guarded("in_c.off_by_one(8)")["signatures"][0]
    assert apart["id"] == stripped["id"]
    assert apart["crash"]["native_stack"][:2] == [
        {**frame, "stripped": not frame["inlined"]} for frame in whole["crash"]["native_stack"][:2]
    ]


def test_a_crash_that_another_allocator_brings_on_is_traced_to_its_access(guarded, recrash, write):
    write("quiet.py", "import in_c\nin_c.no_room_for_the_zero(24)")
    found = recrash.json("explain", "quiet.py", "--budget", "5m")
    assert found["causes"][0]["places"][0]["function"] == "no_room_for_the_zero"
