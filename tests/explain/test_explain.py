"""The command, on real ghosts. Budgets are long, so that a busy machine changes no result."""

import random
import re
import signal
import sys
import time

import pytest

LONG = ("--budget", "9m", "-j", 2)
SET_ORDER = "assert list({'left', 'right', 'middle'})[0] != 'left'\n"
SLOW_ONCE = """
with open("count", "a") as count:
    count.write(".")
    slow = count.tell() == 6
time.sleep(3 * slow)
"""
READS_ITS_SOURCE = """
    import inspect
    def {neighbour}(a, b): pass
    def {function}(): pass
    made = {{}}
    exec(inspect.getsource({function}), made)
    made["{function}" if "{function}" in made else "{neighbour}"]()
    """


def causes(found):
    return [cause["factor"] for cause in found["causes"]]


def rerun(recrash, recipe, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (result,) = recrash.json("run", recipe, "-n", 4, "-j", 1, cwd=elsewhere, code=0)["repros"]
    return result["verdict"]


def test_a_flake_becomes_a_recipe_that_runs_from_anywhere(recrash, write, tmp_path):
    write("ghost.py", SET_ORDER)
    found = recrash.json("explain", "ghost.py", "-o", "out/recipe.yaml", *LONG, code=0)
    assert causes(found)[0] == "hash_seed"
    assert found["causes"][0]["calming"]["failures"] == 0
    assert found["recipe"]["path"] == "out/recipe.yaml"
    assert list(found["recipe"]["factors"]) == ["hash_seed"]
    assert found["recipe"]["rate"]["estimate"] == 1
    assert rerun(recrash, tmp_path / "out/recipe.yaml", tmp_path) == "failing"


def test_a_log_names_the_failure_to_provoke(recrash, write):
    script = write("mine.py", READS_ITS_SOURCE.format(neighbour="update", function="step"))
    before = script.stat()
    write(
        "theirs.log",
        """
        Traceback (most recent call last):
          File "/home/them/agent.py", line 9, in train
            run()
        TypeError: apply() missing 3 required positional arguments: 'x', 'y', and 'z'
        """,
    )
    done = recrash("explain", "mine.py", "--like", "theirs.log", *LONG)
    assert done.returncode == 0
    assert "\nsource_edit: fails" in done.stdout and "resembles the log's" in done.stdout
    assert re.search(r"Recipe: .* fails (\d+)/\1:", done.stdout)
    assert script.stat().st_ctime_ns == before.st_ctime_ns


def test_what_a_script_leaves_in_its_folder_is_found(recrash, write, tmp_path):
    write("names.py", "OUT = 'out'")
    write("job.py", "import os, names\nos.mkdir(names.OUT)")
    found = recrash.json("explain", "job.py", "-o", "recipe.yaml", *LONG, code=0)
    assert causes(found)[0] == "leftover_state"
    assert rerun(recrash, tmp_path / "recipe.yaml", tmp_path) == "failing"
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_the_private_copy_is_not_taken_for_a_cause(recrash, write):
    write(".marker", "")
    write("job.py", "import os\nassert not os.path.exists('.marker')")
    found = recrash.json("explain", "job.py", *LONG, code=0)
    assert (found["causes"], found["recipe"]["factors"]) == ([], {})


@pytest.mark.slow
def test_a_slow_attempt_is_no_hang(recrash, write):
    write("job.py", "import os, time\nassert os.getenv('LC_ALL') != 'C'\n" + SLOW_ONCE)
    recrash.share(write("count", ""))
    found = recrash.json("explain", "job.py", *LONG, code=0)
    assert (causes(found), found["other_failures"]) == (["locale"], [])


def test_hooks_are_not_ruled_out_for_a_command_without_python(recrash):
    found = recrash.json("explain", *LONG, "--", "sh", "-c", '[ "$LC_ALL" != C ]', code=0)
    assert causes(found) == ["locale"]
    assert {"gc", "clock"} <= {item["factor"] for item in found["not_tried"]}
    assert not {"gc", "clock"} & {item["factor"] for item in found["ruled_out"]}


def test_hooks_reach_the_python_of_a_command(recrash):
    command = (sys.executable, "-c", "import gc; assert gc.isenabled()")
    done = recrash("explain", *LONG, "--format", "markdown", "--", *command)
    assert "\ngc: fails" in done.stdout and "garbage collector off" in done.stdout


@pytest.mark.parametrize(
    "output", ["repro.yaml", "link.yaml", "data.yaml", "main.py", "main.py/r.yml"]
)
def test_a_recipe_never_replaces_an_input(recrash, write, tmp_path, output):
    write("repro.yaml", "{script: main.py, files: data.yaml}")
    files = {write(name, "1") for name in ("main.py", "data.yaml")} | {tmp_path / "repro.yaml"}
    (tmp_path / "link.yaml").symlink_to("repro.yaml")
    before = {path: path.read_text() for path in files}
    done = recrash("explain", "repro.yaml", "-o", output)
    assert done.returncode == 2 and output in done.stderr
    assert before == {path: path.read_text() for path in files}


def test_a_repro_that_cannot_start_is_an_error(recrash):
    done = recrash("explain", "--", "no-such-program")
    assert done.returncode == 3 and "no-such-program" in done.stderr


def test_an_interruption_keeps_what_was_seen(recrash, write, tmp_path):
    write("job.py", "open('count', 'a').write('.')")
    count = recrash.share(write("count", ""))
    process = recrash.start("explain", "job.py", *LONG)
    while count.stat().st_size < 8:
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    output, _ = process.communicate()
    assert process.returncode == 130
    assert "Ruled out" not in output and "interrupted" in output


def test_the_users_stored_failure_is_followed_and_not_one_that_a_stress_brings_on(recrash, write):
    code = "import gc\nif hash('north') % 60 == 0: raise LookupError\nassert gc.isenabled()"
    write("job.py", code)
    made = recrash.json("run", "job.py", "--until-fail")["repros"][0]["attempts"]
    found = recrash.json("explain", "job.py", "--budget", "10m")
    assert found["signature"]["title"].startswith("LookupError")
    assert (found["causes"][0]["factor"], found["stored_attempts"]) == ("hash_seed", made)


def test_it_goes_on_from_where_it_was_killed_unless_the_program_has_changed(recrash, write):
    job = "import random\nopen('seen', 'a').write(f'{random.getrandbits(60)}\\n')"
    write("job.py", job)
    seen = recrash.share(write("seen", ""))
    flags = ("explain", "job.py", "--factor", "random_seed", "-j", 1, "--budget")
    process = recrash.start(*flags, "9m")
    while len(seen.read_text().split()) < 60:
        assert process.poll() is None
        time.sleep(0.01)
    process.kill()
    process.communicate()
    first_seed = str(random.Random(1).getrandbits(60))
    again = recrash.json(*flags, 3, code=0)
    assert again["resumed_attempts"] >= 50 and again["out_of_time"]
    assert seen.read_text().split().count(first_seed) == 1
    write("job.py", job + "  # edited")
    assert recrash.json(*flags, 3, code=0)["resumed_attempts"] == 0
    assert seen.read_text().split().count(first_seed) == 2


def test_running_out_of_time_is_said_and_is_no_finding(recrash, write):
    write("job.py", "import os, random\nrandom.random()\nprint(os.urandom(8).hex())")
    said = recrash("explain", "job.py", "--budget", 3).stdout
    assert "until the budget ran out" in said and "Next: run it again" in said
    assert "Not tried (clock): it never reads the date" in said


def test_an_unknown_factor_is_refused_with_the_nearest(recrash, write):
    done = recrash("explain", write("job.py", "pass"), "--factor", "hashseed")
    assert (done.returncode, "Did you mean hash_seed?" in done.stderr) == (2, True)
