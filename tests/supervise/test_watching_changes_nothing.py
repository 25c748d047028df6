import os
import subprocess
import sys

import pytest

from recrash.model.repro import Step
from recrash.supervise import launch_commands
from supervising import make_job

LOOK_AROUND = """
    import sys
    modules = set(sys.modules) - {"atexit"}
    import os, signal, traceback
    print(sorted(modules), sys.argv, sys.path, sys.flags, __name__, __file__, sorted(globals()))
    print(sorted(os.environ.items()), os.listdir("/dev/fd"), sys.stdin.read())
    print([signal.getsignal(n) for n in (2, 6, 11, 13, 15, 17)], signal.pthread_sigmask(0, ()))
    print([frame.name for frame in traceback.extract_stack()], flush=True)
    def fail(): raise KeyError("gone")
    fail()
"""


@pytest.mark.parametrize("form", ["script", "module"])
def test_a_repro_sees_and_prints_what_it_would_unwatched(attempt, python, write, tmp_path, form):
    write("look.py", LOOK_AROUND)
    argv = ["look.py"] if form == "script" else ["-m", "look"]
    plain = subprocess.run(
        [python, *argv, "--size", "a b"],
        cwd=tmp_path,
        env=os.environ | {"PWD": str(tmp_path)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    step = Step(**{form: argv[-1]}, args=("--size", "a b"))
    made = attempt(step, python=python, cwd=str(tmp_path), env={"PWD": str(tmp_path)})
    assert made.output == plain.stdout
    assert (made.crash.type, made.crash.python_stack[0].function) == ("KeyError", "fail")


def test_the_real_sitecustomize_still_runs(attempt, write, tmp_path):
    write("site/sitecustomize.py", "GREETING = 'hello'")
    code = "import os, sys; print(sys.modules['sitecustomize'].GREETING, os.environ['PYTHONPATH'])"
    made = attempt(code, env={"PYTHONPATH": str(tmp_path / "site")})
    assert made.output == f"hello {tmp_path}/site\n"


def test_inline_code_has_source_imports_its_files_and_spawns(attempt, write, tmp_path):
    write("neighbour.py", "VALUE = -3")
    code = """
        import inspect, multiprocessing, neighbour
        def work(number): return abs(number)
        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.map(work, [neighbour.VALUE]), inspect.getsource(work), end="")
    """
    made = attempt(code, stage=tmp_path)
    assert (made.output, made.notes) == ("[3] def work(number): return abs(number)\n", ())


PRINT_HASHES = """
    import os, subprocess, sys
    print(hash("x"), os.environ.get("PYTHONHASHSEED"))
"""


def test_the_hash_seed_follows_the_jobs_seed_and_is_the_one_recorded(attempt):
    first, again, other = (attempt(PRINT_HASHES, seed=seed) for seed in (1, 1, 2))
    assert first.output == again.output != other.output
    pinned = attempt(PRINT_HASHES, seed=9, env={"PYTHONHASHSEED": str(first.hash_seed)})
    assert pinned.output == first.output.replace("None", str(first.hash_seed))


@pytest.mark.parametrize("env", [{}, {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONOPTIMIZE": "1"}])
def test_even_the_first_attempt_has_compiled_nothing(attempt, python, write, env):
    """Compiling makes the classes of the syntax tree, whose interned `left` can reorder a set."""
    code = "print({'left', 'right', 'middle'}, 'AST' in str(object.__subclasses__()))"
    env = env | {"PYTHONHASHSEED": "6"}
    plain = subprocess.check_output([python, write("look.py", code)], env=os.environ | env)
    made = attempt(code, python=python, env=env, surroundings={"hooks": {"hash_seed": 6}})
    assert made.output == plain.decode()


def test_a_factors_hash_seed_is_not_handed_to_subprocesses(attempt):
    made = attempt(PRINT_HASHES, surroundings={"env": {"PYTHONHASHSEED": "7"}})
    assert (made.hash_seed, made.output.split()[1]) == (7, "None")


@pytest.mark.parametrize(
    ("first_line", "command"),
    [
        ("", [sys.executable, "-u", "tool"]),
        ("", [sys.executable, "-m", "tool_as_module"]),
        (f"#!{sys.executable}", ["./tool"]),
        ("#!/usr/bin/env python3", ["tool"]),
    ],
)
def test_a_python_command_gets_a_hash_seed_and_sees_no_trace_of_it(
    attempt, write, tmp_path, first_line, command
):
    code = f"{first_line}\nimport os\nprint(hash('x'), sorted(os.environ.items()))\n"
    write("tool_as_module.py", code)
    write("tool", code).chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.path.dirname(sys.executable)}", "PWD": str(tmp_path)}
    made = attempt(command, cwd=str(tmp_path), env=env)
    env = os.environ | env | {"PYTHONHASHSEED": str(made.hash_seed)}
    plain = subprocess.check_output(command, cwd=tmp_path, env=env, text=True)
    assert made.output == plain.replace(f"('PYTHONHASHSEED', '{made.hash_seed}'), ", "")


def test_no_hash_seed_is_claimed_where_none_is_known(attempt, write):
    assert attempt("", env={"PYTHONHASHSEED": "random"}).hash_seed is None
    isolated = write("isolated", f"#!{sys.executable} -I\n")
    isolated.chmod(0o755)
    for command in ([sys.executable, "-uE", "-c", ""], [isolated], ["sh", "-c", "python3 -c ''"]):
        assert attempt(command).hash_seed is None


def test_launch_commands_run_unwatched_with_the_same_seed(attempt, tmp_path):
    (launch,) = launch_commands(make_job(PRINT_HASHES, seed=5), str(tmp_path))
    done = subprocess.run(launch.argv, env=launch.env, cwd=launch.cwd, capture_output=True)
    assert done.stdout.decode() == attempt(PRINT_HASHES, seed=5).output
