import json
import signal

import pytest

FOUR_THEN_WAIT = """
import time
while ticket >= 4 and not os.path.exists("signals/go"):
    open("signals/waiting", "w").close()
    time.sleep(0.01)
assert ticket % 2
"""


@pytest.fixture
def stalled(recrash, scripted, wait_for, tmp_path):
    """A run of ten attempts that has finished four, and waits in the fifth."""
    scripted(FOUR_THEN_WAIT)
    recrash.share(tmp_path / "signals").mkdir()
    with recrash.start(
        *("run", "job.py", "-n", 10, "-j", 1, "--format", "json"),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            wait_for((tmp_path / "signals/waiting").exists)
            yield process
        finally:
            process.kill()


def counts(document):
    (repro,) = document["repros"]
    return document["status"], repro["attempts"], repro["failures"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_reports_what_was_measured(stalled, stop):
    stalled.send_signal(stop)
    output, errors = stalled.communicate()
    assert (stalled.returncode, errors) == (130, "")
    assert counts(json.loads(output)) == ("interrupted", 4, 2)


def test_after_sigkill_the_store_has_every_attempt_and_resume_finishes(stalled, recrash, tmp_path):
    stalled.kill()
    stalled.communicate()
    assert counts(recrash.json("report")) == ("interrupted", 4, 2)
    (tmp_path / "signals/go").touch()
    (tmp_path / "elsewhere").mkdir()
    arguments = ("--resume", "--results", "../results/recrash")
    resumed = recrash.json("run", *arguments, cwd=tmp_path / "elsewhere", code=1)
    assert (resumed["id"], counts(resumed)) == (1, ("finished", 10, 5))
    assert resumed["repros"][0]["change"] == "new"
    assert "nothing to resume" in recrash("run", "--resume").stderr
    assert recrash.json("run", "job.py", "-n", 1, "--resume")["id"] == 2


def test_sigkill_leaves_no_temporary_folder(recrash, write, wait_for, tmp_path):
    recrash.share(tmp_path / "signals").mkdir()
    waiting = tmp_path / "signals/waiting"
    write("job.py", f"import time; open({str(waiting)!r}, 'w'); time.sleep(600)")
    write("job.yaml", "script: job.py")
    (temporary := tmp_path / "temporary").mkdir()
    with recrash.start("run", "job.yaml", env={"TMPDIR": str(temporary)}) as process:
        wait_for(waiting.exists)
        assert any(temporary.iterdir())
        process.kill()
    wait_for(lambda: not any(temporary.iterdir()))


def test_a_changed_repro_is_not_resumed(stalled, recrash, write):
    stalled.kill()
    stalled.communicate()
    write("job.py", "pass")
    done = recrash("run", "--resume")
    assert done.returncode == 2
    assert "has changed since run 1" in done.stderr


def test_a_second_start_says_so_and_doubles_nothing(stalled, recrash, tmp_path):
    second = recrash("run", "job.py", "--quiet")
    assert second.returncode == 3
    assert "run 1 has been running job since" in second.stderr
    assert recrash("report").stdout.endswith("The run is still going.\n")
    assert recrash.json("run", "-n", 1, "--", "true", code=0)["id"] == 2
    (tmp_path / "signals/go").touch()
    assert counts(json.loads(stalled.communicate()[0])) == ("finished", 10, 5)
