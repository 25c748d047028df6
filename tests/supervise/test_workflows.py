import os
import sys

import pytest

from recrash.model.attempt import Outcome
from recrash.model.repro import Edit, Step

AWAIT_EDIT = """
import os, time, model
print("loaded")
while "edited" not in open("model.py").read(): time.sleep(0.01)
"""


def test_each_attempt_has_its_own_copy_of_the_stage(attempt, write, tmp_path):
    write("data/seen.txt", "a")
    code = "import os; open('data/seen.txt', 'a').write('b'); print(open('data/seen.txt').read())"
    outputs = [attempt(code + "; print(os.getcwd())", stage=tmp_path).output.split() for _ in "12"]
    assert [output[0] for output in outputs] == ["ab", "ab"]
    assert not any(os.path.exists(output[1]) for output in outputs)
    assert attempt("import os; print(os.listdir())").output == "[]\n"


def test_steps_share_a_folder_and_the_first_failure_ends_them(attempt):
    steps = (
        Step(command=("sh", "-c", "echo 0 > divisor")),
        Step(code="1 / int(open('divisor').read())"),
        Step(code="print('third')"),
    )
    made = attempt(steps)
    assert (made.crash.type, made.crash.notes) == ("ZeroDivisionError", ("in step 2 of 3",))
    assert "third" not in made.output


def test_edits_between_steps_are_never_hidden_by_cached_bytecode(attempt):
    show = "import sys; sys.dont_write_bytecode = False; import model; print(model.SIZE)"
    edits = (
        Edit("model.py", write="SIZE = 1\n"),
        Edit("model.py", replace=("1", "2")),
        Edit("model.py", prepend="SIZE = 0\n"),
        Edit("model.py", append="SIZE += 1\n"),
    )
    assert attempt(tuple(Step(code=show, edits=(e,)) for e in edits)).output == "1\n2\n2\n3\n"


@pytest.mark.parametrize("ending", ["1 / 0", "os.abort()", "os._exit(4)"])
def test_a_file_edited_after_it_was_loaded_is_named(attempt, write, tmp_path, ending):
    model = write("model.py", "SIZE = 1\n")
    edit = Edit("model.py", prepend="# edited\n", on_output="loaded")
    made = attempt(Step(code=AWAIT_EDIT + ending, edits=(edit,)), stage=tmp_path)
    assert made.crash.notes == ("model.py changed on disk after it was loaded",)
    assert model.read_text() == "SIZE = 1\n"


def test_an_edit_under_a_plain_command_is_named(attempt, write, tmp_path):
    write("model.py", "")
    edit = Edit("model.py", prepend="# edited\n", on_output="loaded")
    step = Step(command=("env", sys.executable, "-c", AWAIT_EDIT + "1 / 0"), edits=(edit,))
    assert attempt(step, stage=tmp_path).crash.notes == (
        "model.py changed on disk while the process ran",
    )


def test_a_script_that_changes_itself_is_named_with_no_setting(attempt, write, tmp_path):
    script = write("train.py", "open(__file__, 'a').write('#')\n1 / 0\n")
    crash = attempt(Step(script="train.py"), cwd=str(tmp_path)).crash
    assert crash.notes == (f"{script} changed on disk after it was loaded",)


def test_a_module_written_before_it_was_loaded_is_not_named(attempt):
    crash = attempt("open('made.py', 'w').write('1 / 0')\nimport made").crash
    assert (crash.type, crash.notes) == ("ZeroDivisionError", ())


def test_a_delay_is_drawn_from_the_seed_and_recorded(attempt, write, tmp_path):
    write("model.py", "")
    step = Step(code=AWAIT_EDIT, edits=(Edit("model.py", append="# edited", after=(0.01, 0.1)),))
    first, again, other = (attempt(step, stage=tmp_path, seed=seed) for seed in (1, 1, 2))
    assert first.edit_delays == again.edit_delays != other.edit_delays
    assert 0.01 <= first.edit_delays[0] <= min(0.1, first.seconds)


def test_an_edit_that_never_came_due_is_noted(attempt):
    made = attempt(Step(code="", edits=(Edit("a.py", write="", on_output="never"),)))
    assert made.notes == ("the process ended before the edit to a.py was due",)


@pytest.mark.parametrize("file", ["link", "folder/precious", "../precious", "{outside}/precious"])
def test_an_edit_cannot_leave_the_scratch_folder(attempt, write, tmp_path, file):
    precious = write("outside/precious", "intact")
    (tmp_path / "stage").mkdir()
    (tmp_path / "stage/link").symlink_to(precious)
    (tmp_path / "stage/folder").symlink_to(precious.parent)
    edit = Edit(file.format(outside=precious.parent), write="lost")
    made = attempt(Step(code="", edits=(edit,)), stage=tmp_path / "stage")
    assert made.outcome == Outcome.ERROR and "leads out of the scratch folder" in made.reason
    assert precious.read_text() == "intact"


def test_an_edit_that_cannot_be_made_is_an_error(attempt, write, tmp_path):
    write("a.py", "x")
    step = Step(code="", edits=(Edit("a.py", replace=("y", "z")),))
    assert "does not hold 'y'" in attempt(step, stage=tmp_path).reason
    assert "runs in place" in attempt(step, cwd=str(tmp_path)).reason
