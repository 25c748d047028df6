import os
import select
import sys
from pathlib import Path

import pytest

from recrash.envs import Preparer
from recrash.model.errors import CannotRun
from recrash.model.repro import Repro
from recrash.workspace.temporary import remove_abandoned


def shell(line):
    return (("sh", "-ec", line),)


def test_setup_works_on_copies_with_the_environment_active(write, said, tmp_path):
    original = write("data/deep/a.txt", "original")
    (tmp_path / "data" / "link.txt").symlink_to(original)
    (tmp_path / "data" / "deep" / "loop").symlink_to(tmp_path / "data")
    original.chmod(0o444)
    line = 'echo $WORD > in/link.txt; python -c "import sys; print(sys.prefix)" > in/deep/a.txt'
    files = {"in": str(tmp_path / "data")}
    with Preparer(said.append) as preparer:
        repro = Repro("a", (), files=files, env={"WORD": "hi"}, setup=shell(line))
        stage = Path(preparer.prepare(repro).stage)
        assert (stage / "in/link.txt").read_text() == "hi\n"
        assert (stage / "in/deep/a.txt").read_text() == f"{sys.prefix}\n"
    assert original.read_text() == "original"
    assert os.listdir(tmp_path / "tmp") == []


def test_with_a_cwd_setup_runs_in_place(said, tmp_path):
    with Preparer(said.append) as preparer:
        prepared = preparer.prepare(Repro("a", (), cwd=str(tmp_path), setup=shell("touch made")))
        preparer.release(prepared)
    assert (prepared.stage, (tmp_path / "made").exists()) == (None, True)


def test_release_removes_one_stage_however_it_was_left(said):
    with Preparer(said.append) as preparer:
        locked = Repro("a", (), setup=shell("mkdir -p a/b; touch a/b/c; chmod 0 a/b a"))
        first, second = preparer.prepare(locked), preparer.prepare(locked)
        preparer.release(first)
        assert (os.path.exists(first.stage), os.path.exists(second.stage)) == (False, True)


@pytest.mark.parametrize(
    ("setup", "message"),
    [
        (shell(r"printf 'no\033[2Jgcc'; exit 7"), r"exited with 7:\n    no\\x1b\[2Jgcc"),
        (shell("kill -9 $$"), "died of signal 9"),
        (shell("sleep 600"), "was stopped after"),
        ((("no-such-program",),), "cannot start no-such-program"),
    ],
)
def test_a_failed_setup_says_how(environment, monkeypatch, setup, message):
    if "stopped" in message:
        monkeypatch.setattr("recrash.envs.setup.SETUP_SECONDS", 0.1)
    with pytest.raises(CannotRun, match=message):
        environment(setup=setup)


def test_what_setup_leaves_running_is_ended(environment, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        environment(setup=shell(f"exec 3> {tmp_path}/pipe; sleep 600 &"))
        # The pipe ends when its last writer has gone.
        assert select.select([pipe], [], [], 60)[0]
        assert pipe.read() == b""


def test_a_file_cannot_be_copied_out_of_the_stage(environment, write):
    with pytest.raises(CannotRun, match="outside the scratch folder"):
        environment(files={"../../escaped": str(write("a.txt", ""))})


def test_the_stages_of_a_killed_run_are_cleared_and_those_of_a_live_one_are_not(other_run):
    killed, alive = other_run(), other_run()
    stages = [process.stdout.readline().split()[-1] for process in (killed, alive)]
    killed.kill()
    killed.wait()
    remove_abandoned()
    assert [os.path.exists(stage) for stage in stages] == [False, True]
