import json
import os
import signal
import sys

import pytest
import yaml

from wheels import make_wheel


def minimize(recrash, *args, **options):
    return recrash.json("minimize", "-o", "small.py", *args, code=0, **options)


def test_a_flake_is_shrunk_and_confirmed_and_its_input_is_kept(recrash, write, tmp_path):
    # Every second execution fails, so that the test itself is no flake.
    write("lib/turns.py", """
        import os
        def is_odd():
            with open(os.environ["TURNS"], "a") as turns:
                turns.write(".")
                return turns.tell() % 2
    """)  # fmt: skip
    big = write("lib/big.py", """
        import json
        import turns

        def report(rows):
            return json.dumps(rows)

        def average(total):
            return total / turns.is_odd()

        print(report([1, 2, 3]))
        print(average(10))
    """)  # fmt: skip
    before = big.read_bytes()
    result = minimize(recrash, "lib/big.py", "-j", 1, env={"TURNS": str(tmp_path / "turns")})
    assert (tmp_path / "small.py").read_text() == "import turns\n10 / turns.is_odd()\n"
    assert (result["lines_before"], result["lines_after"], result["confirmed"]) == (11, 2, True)
    assert 0.4 < result["after"]["rate"]["estimate"] < 0.6
    assert "still imports turns" in result["notes"][0]
    assert big.read_bytes() == before
    assert not (tmp_path / "small.yaml").exists()


def test_it_does_not_slide_to_another_bug_with_the_same_signature(recrash, write, tmp_path):
    write("big.py", """
        table = {}
        table["first"] = 1
        value = table["first"]
        table[["second"][value - 1]]
    """)  # fmt: skip
    minimize(recrash, "big.py")
    crash = recrash.json("run", "small.py", "-n", 1)["repros"][0]["signatures"][0]["crash"]
    assert crash["message"] == "'second'"


@pytest.mark.parametrize("target", ["big.py", "recipe.yaml"])
def test_a_check_of_the_scripts_own_can_still_pass(recrash, write, tmp_path, target):
    write("recipe.yaml", "script: big.py\ncwd: .\nfactors: {timezone: Asia/Tokyo}")
    write("turns.py", """
        import os
        def is_odd():
            with open(os.environ["TURNS"], "a") as turns:
                turns.write(".")
                return int(os.environ.get("TZ") == "Asia/Tokyo") or turns.tell() % 2
    """)  # fmt: skip
    write("big.py", """
        import turns
        print("checking")
        if max("", str(turns.is_odd())) != "0":
            raise ValueError("out of step")
    """)  # fmt: skip
    minimize(recrash, target, "-j", 1, env={"TURNS": str(tmp_path / "turns"), "TZ": "UTC"})
    assert (tmp_path / "small.py").read_text() == (
        "import turns\nif str(turns.is_odd()) != '0':\n    raise ValueError('out of step')\n"
    )


def test_it_stays_at_the_statement_that_failed(recrash, write, tmp_path):
    write("big.py", "n = 0\nn = 1\nearly = 5 / n\nlate = 6 / (n - early / 5)\n")
    minimize(recrash, "big.py")
    assert "6 /" in (tmp_path / "small.py").read_text()


def test_it_stays_with_the_caller_that_failed(recrash, write, tmp_path):
    write("big.py", "def check(n):\n    assert n < 5\ncheck(6)\ncheck(7)\n")
    minimize(recrash, "big.py")
    assert (tmp_path / "small.py").read_text() == "assert 6 < 5\n"


def test_a_segfault_comes_out_of_its_functions_and_endless_loops_are_survived(
    recrash, write, tmp_path
):
    write("big.py", """
        import ctypes
        def read(address):
            return ctypes.string_at(address)
        def main():
            left = 1
            while left:
                left -= 1
            read(left)
        main()
    """)  # fmt: skip
    result = minimize(recrash, "big.py")
    small = (tmp_path / "small.py").read_text()
    assert result["confirmed"]
    assert "string_at" in small
    assert "def " not in small


def test_settings_are_shrunk_into_a_repro_that_runs(recrash, write, tmp_path):
    for name in ("needed", "spare"):
        make_wheel(tmp_path, name, "1.0")
    write("big.yaml", """
        code: |
          import os, sys, needed
          print("starting")
          raise ValueError(os.environ["MODE"] + needed.VERSION + sys.argv[-1])
        env: {MODE: fast, COLOUR: red}
        args: [--verbose, last]
        packages: [./needed-1.0-py3-none-any.whl, ./spare-1.0-py3-none-any.whl]
    """)  # fmt: skip
    result = minimize(recrash, "big.yaml")
    small = yaml.safe_load((tmp_path / result["repro"]).read_text())
    assert (small["script"], small["env"], small["args"]) == (
        "small.py",
        {"MODE": "fast"},
        ["last"],
    )
    assert not any("spare" in package for package in small.get("packages", ()))
    assert recrash("run", "small.yaml", "-n", 1).returncode == 0


def test_a_recipe_keeps_its_factors(recrash, write, tmp_path):
    write("big.py", "x = 1\nimport sys\nif not sys.flags.hash_randomization:\n    {}[x]\n")
    write("recipe.yaml", "script: big.py\nfactors: {hash_seed: 0}\n")
    assert minimize(recrash, "recipe.yaml", "--warm")["confirmed"]
    assert yaml.safe_load((tmp_path / "small.yaml").read_text())["factors"] == {"hash_seed": 0}


def test_the_script_in_a_command_is_shrunk(recrash, write, tmp_path):
    write("big.py", "import sys\nprint('hello')\nint('x')\n")
    minimize(recrash, "--", "python", "-u", "big.py")
    assert (tmp_path / "small.py").read_text() == "int('x')\n"
    assert recrash("run", "small.yaml", "-n", 1).returncode == 0


def test_a_limit_on_attempts_is_kept_and_the_result_still_fails(recrash, write):
    write("big.py", "".join(f"n = {'n + ' * bool(i)}{i}\n" for i in range(30)) + "[][n]\n")
    result = minimize(recrash, "big.py", "--max-attempts", 10)
    assert result["attempts"] <= 10
    assert (result["cut_short"], result["confirmed"]) == ("attempts", False)
    assert recrash("run", "small.py", "-n", 1).returncode == 1


def test_an_interrupt_keeps_the_smallest_so_far(recrash, write, tmp_path):
    os.mkfifo(recrash.share(tmp_path / "reached"))
    write("big.py", """
        unused = 1
        if len(open(__file__).readlines()) < 5 and "unused" * 2 and "WAIT":
            pass
        import turn
        raise ValueError(turn.NAME)
    """)  # fmt: skip
    write("turn.py", """
        import sys, time
        NAME = "name"
        if "WAIT" not in open(sys.argv[0]).read():
            open("reached", "w").close()
            time.sleep(600)
    """)  # fmt: skip
    process = recrash.start("minimize", "big.py", "-o", "small.py", "-j", 1, "--format", "json")
    (tmp_path / "reached").read_text()
    process.send_signal(signal.SIGINT)
    result = json.loads(process.communicate()[0])
    assert (process.returncode, result["cut_short"]) == (130, "interrupted")
    assert not result["confirmed"]
    assert (tmp_path / "small.py").read_text().startswith("if len(")


def test_a_script_that_passes_leaves_nothing(recrash, write, tmp_path):
    write("big.py", "print(1)\n")
    result = recrash.json("minimize", "big.py", "-o", "small.py", "--max-attempts", 5, code=0)
    assert (result["path"], result["attempts"]) == (None, 5)
    assert not (tmp_path / "small.py").exists()


@pytest.mark.parametrize(
    ("target", "output", "said"),
    [
        ("big.py", "big.py", "never replaced"),
        ("big.py", "link.py", "never replaced"),
        ("r.yaml", "r.py", "never replaced"),
        ("r.yaml", "other.py", "was left alone"),
        ("big.py", "helper.py", "a module that the script imports"),
        ("big.py", "nowhere/small.py", "cannot be written"),
        ("broken.py", "small.py", "is not valid Python"),
        ("other.yaml", "small.py", "no Python script"),
    ],
)
def test_bad_usage_is_refused_before_any_attempt(recrash, write, tmp_path, target, output, said):
    (tmp_path / "link.py").symlink_to(write("big.py", "import helper\n1 / 0\n"))
    write("broken.py", "def (")
    write("r.yaml", "script: big.py\n")
    write("other.yaml", "command: [sh, -c, 'exit 1']\n")
    done = recrash("minimize", target, "-o", output)
    assert done.returncode == 2
    assert said in done.stderr
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize(("output", "warned"), [("small.py", True), ("tests/small.py", False)])
def test_a_conftest_that_the_result_leaves_behind_is_named(recrash, write, output, warned):
    write("tests/conftest.py", "")
    write("tests/test_it.py", "1 / 0\n")
    command = (sys.executable, "-S", "tests/test_it.py")
    notes = recrash.json("minimize", "-o", output, "--", *command, code=0)["notes"]
    assert any("tests/conftest.py" in note for note in notes) is warned


def test_a_smaller_case_still_passes_under_the_calming_setting(recrash, write, tmp_path):
    # Without its argument, `scale` divides by zero whatever the seed.
    write("big.py", """
        def scale(count=0):
            return 10 / count
        names = {"cat", "dog"}
        scale(count=list(names).index("cat"))
    """)  # fmt: skip
    found = recrash.json("explain", "big.py", "-o", "recipe.yaml", "--budget", "10m", code=0)
    assert minimize(recrash, "recipe.yaml")["confirmed"]
    calm = found["causes"][0]["calming"]["setting"]
    recrash.json("run", "small.py", "-n", 1, env={"PYTHONHASHSEED": str(calm)}, code=0)
