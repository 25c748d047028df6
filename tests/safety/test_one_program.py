"""Two programs are never counted as one, and a bundle or a cluster gets the right files."""

import io
import json
import os
import pickle
import sys
import tarfile

import pytest

from recrash.executors.cluster_parcel import pack
from recrash.model.repro import Repro, Step

# The third attempt waits for the test.
WAITS = """
import os, time
with open("signals/count", "a") as count:
    print(file=count, flush=True)
    if count.tell() == 3:
        open("signals/waiting").read()
"""
PROGRAMS = {
    "script": (["job.py"], "job.py"),
    "module": (["job.py"], "helper.py"),
    "imported-by-name": (["job.py"], "plugin.py"),
    "command": (["--", sys.executable, "job.py"], "plugin.py"),
    "shell": (["--", "sh", "start.sh"], "helper.py"),
    "pytest": (["--", sys.executable, "-m", "pytest", "-p", "no:cacheprovider"], "test_job.py"),
}


@pytest.fixture
def paused(recrash, write, tmp_path):
    """paused(target) starts six attempts, and returns when the third is waiting for `resume`."""
    recrash.share(write("signals/count", "").parent)
    os.mkfifo(tmp_path / "signals/waiting")
    write("job.py", "import helper\n__import__('plug' + 'in')\n" + WAITS)
    write("helper.py", "import os\nassert os.environ.get('SPEED') != 'reckless'\n")
    write("plugin.py", "")
    write("start.sh", "python job.py")
    write("test_job.py", "def test_it():\n    import job\n")
    started = []

    def paused(target):
        flags = ("-n", 6, "-j", 1, "--format", "json")
        started.append(recrash.start("run", *flags, *target))
        return started[0], (tmp_path / "signals/waiting").open("w")

    yield paused
    for process in started:
        process.kill()
        process.communicate()


@pytest.mark.parametrize(("target", "edited"), PROGRAMS.values(), ids=PROGRAMS)
def test_an_edit_during_a_run_stops_it(paused, write, target, edited):
    process, resume = paused(target)
    write(edited, "1 / 0")
    resume.close()
    (repro,) = json.loads(process.stdout.read())["repros"]
    assert (repro["verdict"], repro["attempts"], repro["failures"]) == ("error", 2, 0)
    assert f"{edited} was edited while it ran" in repro["reason"]


def test_another_file_or_a_save_without_a_change_stops_nothing(paused, write, tmp_path):
    process, resume = paused(["job.py"])
    write("test_job.py", "1 / 0")
    write("helper.py", (tmp_path / "helper.py").read_text())
    resume.close()
    assert json.loads(process.stdout.read())["repros"][0]["attempts"] == 6


@pytest.mark.parametrize("edited", ["helper.py", "plugin.py", None])
def test_resume_and_replay_notice_a_module_or_a_variable(paused, recrash, write, edited):
    process, resume = paused(["job.py"])
    process.kill()
    process.wait()
    resume.close()
    env, said = (
        ({}, f"file {edited} changed") if edited else ({"SPEED": "reckless"}, "$SPEED changed")
    )
    edited and write(edited, "pass  # edited")
    done = recrash("run", "--resume", env=env)
    assert (done.returncode, said in done.stderr) == (2, True)
    assert said in recrash("replay", 1, env=env).stderr


def test_a_variable_that_the_program_does_not_read_lets_it_resume(paused, recrash):
    process, resume = paused(["job.py"])
    process.kill()
    process.wait()
    resume.close()
    resumed = recrash.json("run", "--resume", env={"WINDOW_ID": "7"}, code=0)
    assert resumed["repros"][0]["attempts"] == 6


def bundled(machine, *flags):
    exported = machine.json("export", *flags, code=0)
    names = {name.removeprefix("files/") for name in exported["files"] if name.startswith("files/")}
    return exported, names


def test_a_bundle_holds_what_was_read_and_is_checked(machine):
    machine.write("job.py", """
        import os, subprocess
        def never_called():
            return open("unused_payroll.csv")
        subprocess.run(["cc", "-fsyntax-only", os.path.join("native", "ext" + ".c")], check=True)
        rows = open(os.path.join("data", "%s.csv" % "train")).read()
        open("out.log", "w").write("started")
        1 / int(rows)
    """)  # fmt: skip
    machine.write("native/ext.c", '#include "ext.h"')
    for name in ("native/ext.h", "unused_payroll.csv", "data/test.csv", "out.log"):
        machine.write(name)
    machine.write("data/train.csv", "0")
    machine.run("job.py", "-n", 1)
    before = machine.snapshot()
    exported, names = bundled(machine, "-o", machine.top / "cache")
    assert names == {"job.py", "native/ext.c", "native/ext.h", "data/train.csv"}
    assert (exported["reproduces"], exported["notes"]) == (True, [])
    assert before.items() <= machine.snapshot().items()


def test_a_file_that_is_only_looked_for_and_a_source_of_setup_travel_too(recrash, write):
    write("job.py", "import os\nassert not os.path.exists('broken.flag')")
    write("broken.flag", "")
    write("ext.c", "int x;")
    write("r.yaml", "{script: job.py, cwd: ., setup: cc -fsyntax-only ext.c}")
    recrash("run", "r.yaml", "-n", 1)
    exported, names = bundled(recrash)
    assert (names, exported["reproduces"]) == ({"job.py", "broken.flag", "ext.c"}, True)


def test_a_bundle_that_does_not_reproduce_says_so(recrash, write, tmp_path):
    write("token.txt", "abcdefghij0123456789")
    write("job.py", "raise ValueError(open('token.txt').read())")
    recrash("run", "job.py", "-n", 1)
    exported, names = bundled(recrash, "-o", "bug")
    assert (names, exported["reproduces"]) == ({"job.py"}, False)
    report = (tmp_path / "bug.md").read_text()
    assert "did not reproduce" in report and "abcdefghij" not in report


def test_credentials_that_lie_nearby_are_not_sent_to_a_cluster(write, tmp_path):
    private = ("id_rsa", "certs/server.pem", "credentials", "token.txt", "secrets/db.txt")
    for name in (*private, "job.py", "tokens.txt", "named.pem", "secrets/__init__.py"):
        write(name, "")
    write("deploy", "-----BEGIN OPENSSH PRIVATE KEY-----\n")
    files = {"named.pem": str(tmp_path / "named.pem")}
    repro = Repro("job", (Step(script="job.py"),), cwd=str(tmp_path), files=files)
    parcel = io.BytesIO(pack(repro, None, withheld := []))
    pickle.load(parcel)
    with tarfile.open(fileobj=parcel, mode="r|") as archive:
        sent = {member.name.partition(f"{tmp_path}/")[2] for member in archive if member.isfile()}
    assert sent == {"job.py", "tokens.txt", "named.pem", "secrets/__init__.py"}
    assert {name.partition("/")[2] for name in withheld} == {*private, "deploy"}
