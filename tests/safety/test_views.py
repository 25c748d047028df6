"""No attempt harms a file, as root or as a user, with namespaces or without."""

import os
import socket
import sys

import pytest

from recrash.workspace.view.sandbox import sandbox_profile

LONG = ("--budget", "9m", "-j", 2)


def test_rewritten_data_and_rotated_checkpoints_stay_as_they_were(machine):
    machine.write("labels.csv", "row\n" * 100)
    for step in (1, 2, 3):
        machine.write(f"checkpoints/{step}.ckpt", "weights")
    machine.write("train.py", """
        import os, pathlib, tempfile
        rows = open("labels.csv").readlines()
        open("labels.csv", "w").writelines(rows[:-1])
        here = pathlib.Path(__file__).parent
        kept = sorted(here.glob("checkpoints/*"), key=lambda path: int(path.stem))
        kept[0].unlink()
        kept[0].with_name(f"{int(kept[-1].stem) + 1}.ckpt").write_text("new")
        os.makedirs(os.path.expanduser("~/.cache/tool"), exist_ok=True)
        open("../beside.log", "a").write("trained")
        tempfile.TemporaryFile().write(b"scratch")
    """)  # fmt: skip
    before = machine.snapshot()
    repro = machine.run("train.py", "-n", 8, code=0)
    assert machine.snapshot() == before
    (note,) = repro["notes"]
    assert note.startswith("discarded its writes to checkpoints/1.ckpt") and "\n" not in note
    shown = " ".join(machine("show", 1).stdout.split())
    for line in (f"changed {machine.project}/labels.csv", f"created {machine.home}/.cache/"):
        assert line in shown
    assert machine.json("doctor")["view"] == machine.kind


def test_a_write_outside_the_project_is_private_or_an_error_with_its_cure(machine):
    outside = machine.write("../../../data/table.csv", "mine")
    machine.write("job.py", f"open({str(outside)!r}, 'w').write('overwritten')")
    repro = machine.run("job.py", "-n", 2)
    assert (outside.read_text(), repro["signatures"]) == ("mine", [])
    assert repro["verdict"] == ("error" if machine.is_copy else "passed")
    assert (f"--share {outside}" in (repro["reason"] or "")) == machine.is_copy
    assert machine.run("job.py", "-n", 1, "--share", outside)["verdict"] == "passed"
    assert outside.read_text() == "overwritten"


def test_a_permission_error_that_happens_by_hand_too_is_the_bug(machine_called):
    machine = machine_called("user-copy")
    machine.write("job.py", "open('/etc/recrash-may-not', 'w')")
    assert machine.run("job.py", "-n", 1)["signatures"][0]["crash"]["type"] == "PermissionError"


def test_large_files_and_full_folders_are_read_and_updated_as_usual(machine):
    with machine.write("data/big.bin").open("wb") as file:
        file.truncate(20 * 2**20)
    for number in range(1100):
        machine.write(f"images/{number}.png")
    (machine.project / "latest").symlink_to(machine.write("../../../disk/run/log.txt").parent)
    machine.write("old/model.txt")
    machine.write("job.py", """
        import os, sqlite3
        open("data/big.bin", "r+b").write(b"header")
        assert len(os.listdir("images")) >= 1100
        open("images/index.txt", "w").write("made")
        open("latest/log.txt", "a").write("more")
        if os.path.exists("old"):
            os.rename("old", "new")
        assert os.listdir("new") == ["model.txt"]
        sqlite3.connect("images/cache.db").execute("create table if not exists seen (name)")
    """)  # fmt: skip
    before = machine.snapshot()
    repro = machine.run("job.py", "-n", 3)
    assert (repro["verdict"], repro["reason"]) == ("passed", None)
    assert machine.snapshot() == before


def test_a_folder_of_roots_that_the_user_may_write_in_works(machine_called):
    machine = machine_called("user-overlay")
    log = machine.write("roots-own/deep/roots-own.log", "first")
    log.chmod(0o666)
    machine.write("job.py", "open('roots-own/deep/roots-own.log', 'a').write('second')")
    assert (machine.run("job.py", "-n", 2)["verdict"], log.read_text()) == ("passed", "first")


@pytest.mark.parametrize("exists", [True, False])
def test_a_shared_report_and_a_shared_cache_are_the_real_ones(machine, exists):
    if exists:
        machine.write("report.xml", "old")
        machine.write("store/earlier")
    machine.write("job.py", """
        import os
        open("report.part", "w").write("new")
        os.replace("report.part", "report.xml")
        os.makedirs("store", exist_ok=True)
        open("store/count", "a").write(".")
        open("other", "w")
    """)  # fmt: skip
    machine.write("r.yaml", "{script: job.py, cwd: ., share: store}")
    assert machine.run("r.yaml", "-n", 5, "-j", 2, "--share", "report.xml")["verdict"] == "passed"
    assert (machine.project / "report.xml").read_text() == "new"
    assert (machine.project / "store/count").read_text() == "....."
    assert not (machine.project / "other").exists()


def test_real_files_are_written_one_attempt_at_a_time(machine):
    machine.write("job.py", """
        import os, time
        os.mkdir("busy"); time.sleep(0.05); os.rmdir("busy")
        open("count", "a").write(".")
    """)  # fmt: skip
    repro = machine.run("job.py", "-n", 4, "--real-files", code=0)
    assert ((machine.project / "count").read_text(), repro["notes"]) == ("....", [])


def test_a_failure_that_needs_leftovers_is_seen_and_called_that(machine):
    machine.write("job.py", "import os\nos.mkdir('out')")
    for flags in (("-n", 1), ("-n", 2, "-j", 2), ("-n", 6, "-j", 1)):
        repro = machine.run("job.py", *flags, code=1)
        assert repro["signatures"][0]["crash"]["type"] == "FileExistsError"
        assert any("follows leftovers" in note for note in repro["notes"]), repro["notes"]


def test_repros_never_meet_each_others_leftovers(machine):
    machine.write("a.py", "open('made', 'w')")
    machine.write("b.py", "import os\nassert not os.path.exists('made')")
    machine.json("run", "a.py", "b.py", "-n", 2, "-j", 1, code=0)


def test_explain_harms_nothing_with_its_clock_locale_and_edits(machine):
    machine.write("checkpoints/best.ckpt", "weights")
    machine.write("names.txt", "Zoë")
    machine.write("job.py", """
        import glob, os, shutil, time
        for path in glob.glob("checkpoints/*"):
            if abs(time.time() - os.path.getmtime(path)) > 7 * 86400:
                os.remove(path)
        source = open(__file__).read()
        open(__file__, "w").write(source)
        open("names.txt", "w").write("Zo\\xeb")
    """)  # fmt: skip
    before = machine.snapshot()
    found = machine.json("explain", "job.py", *LONG, code=0)
    # The program has several bugs, and any of them may be the one that is followed.
    seen = [found["signature"], *(other["signature"] for other in found["other_failures"])]
    assert any("UnicodeEncodeError" in each["title"] for each in seen if each)
    assert machine.snapshot() == before


def test_a_cut_that_points_rmtree_at_the_parent_folder_harms_nothing(machine):
    machine.write("../thesis.txt", "years of work")
    machine.write("big.py", """
        import os, shutil
        out = os.path.dirname(os.getcwd())
        out = os.path.join(out, "project", "out")
        shutil.rmtree(out, ignore_errors=True)
        raise ValueError(len(out))
    """)  # fmt: skip
    before = machine.snapshot()
    result = machine.json("minimize", "big.py", "-o", "small.py", "-j", 2, code=0)
    assert result["lines_after"] < result["lines_before"]
    (machine.project / "small.py").unlink()
    assert machine.snapshot() == before


def test_a_replay_gets_a_view_too(machine):
    data = machine.write("data.txt", "mine")
    machine.write("job.py", "open('data.txt', 'w').write('lost')\n1 / 0")
    machine.run("job.py", "-n", 1)
    assert "ZeroDivisionError" in machine("replay", 1).stderr
    assert data.read_text() == "mine"


def test_a_crash_has_its_stacks_and_the_users_paths_in_warm_attempts_too(machine):
    script = machine.write("job.py", "import ctypes\nopen('out', 'w')\nctypes.string_at(0)")
    for flags in ((), ("--warm",)):
        repro = machine.run("job.py", "-n", 2, *flags)
        crash = repro["signatures"][0]["crash"]
        assert (repro["warm"], crash["python_stack"][-1]["file"]) == (bool(flags), str(script))
        assert crash["native_stack"] and not (machine.project / "out").exists()


def test_sockets_and_shared_memory_work(machine, monkeypatch):
    monkeypatch.chdir(machine.project)
    with socket.socket(socket.AF_UNIX) as local, socket.create_server(("127.0.0.1", 0)) as web:
        local.bind("server.sock")
        local.listen(10)
        machine.write("job.py", f"""
            import multiprocessing, socket
            socket.socket(socket.AF_UNIX).connect("server.sock")
            socket.create_connection({web.getsockname()})
            with multiprocessing.Manager() as manager, multiprocessing.Pool(1) as pool:
                assert pool.map(abs, manager.list([-1])) == [1]
        """)  # fmt: skip
        assert machine.run("job.py", "-n", 2)["verdict"] == "passed"


def test_recrash_runs_under_recrash(machine):
    machine.write("job.py", "open('made', 'w')\nimport os; os.abort()")
    machine.write("r.yaml", "{script: job.py, cwd: ., expect: {type: SIGABRT}}")
    inner = (sys.executable, "-m", "recrash", "run", "r.yaml", "-n", 2, "--results", "inner")
    machine.write("outer.yaml", f"command: {[*map(str, inner)]}\ncwd: .\ncapture: output")
    before = machine.snapshot()
    repro = machine.run("outer.yaml", "-n", 3, "-j", 2)
    # A copy needs the one interceptor that a process can have.
    assert "--real-files" in repro["reason"] if machine.is_copy else repro["verdict"] == "passed"
    assert machine.snapshot() == before


def test_a_rename_that_only_the_view_cannot_make_is_not_the_bug(machine_called):
    machine = machine_called("user-overlay")
    if os.stat("/var/tmp").st_dev != machine.project.stat().st_dev:
        pytest.skip("the rename would fail by hand too")
    machine.write(
        "job.py", "import os, tempfile\nos.replace(tempfile.mkstemp(dir='/var/tmp')[1], 'x')"
    )
    repro = machine.run("job.py", "-n", 1, code=3)
    assert repro["signatures"] == [] and "--real-files" in repro["reason"]


def test_where_writes_cannot_be_refused_no_attempt_is_made(machine_called):
    machine = machine_called("unprotected")
    data = machine.write("data.txt", "mine")
    machine.write("job.py", f"open({str(data)!r}, 'w').write('lost')")
    bisect = ("bisect", "--good", "a", "--bad", "b")
    for command in (("run",), ("explain",), ("minimize", "-o", "small.py"), bisect):
        done = machine(*command, "job.py")
        assert (done.returncode, "--real-files" in done.stderr) == (3, True)
    assert data.read_text() == "mine" and "need --real-files" in machine("doctor").stdout


def test_minimize_with_real_files_never_writes_over_the_script(machine_called):
    machine = machine_called("unprotected")
    script = machine.write("big.py", "print(1)\nprint(2)\n1 / 0\n")
    before, flags = script.stat().st_ctime_ns, ("--real-files", "--share", "network")
    result = machine.json("minimize", "big.py", "-o", "small.py", *flags, code=0)
    assert (result["lines_after"], script.stat().st_ctime_ns) == (1, before)


def test_a_path_stays_text_in_a_sandbox_profile():
    assert sandbox_profile(['/a") (allow default']).endswith('(subpath "/a\\") (allow default"))')


def test_a_shared_path_outside_the_project_need_not_exist(machine):
    report, cache = machine.top / "out/report.xml", machine.top / "models"
    report.parent.mkdir()
    machine.write("job.py", f"""
        import os, sys
        os.makedirs({str(cache)!r}, exist_ok=True)
        open({str(cache / "weights")!r}, "w").write("fetched")
        open(sys.argv[1].partition("=")[2], "w").write("passed")
    """)  # fmt: skip
    command = ("--", sys.executable, "job.py", f"--report={report}")
    assert (
        machine.run("-n", 2, "--share", report, "--share", cache, *command)["verdict"] == "passed"
    )
    assert (report.read_text(), (cache / "weights").read_text()) == ("passed", "fetched")


def test_pytest_does_not_delete_its_old_sessions_anew_in_each_attempt(machine):
    temporary = machine.write("../tmp/pytest-of-me/pytest-0/model.bin").parents[2]
    machine.write("../tmp/pytest-of-me/pytest-1/.lock")
    named = machine.write("../tmp/pytest-of-me/pytest-2/input.txt")
    machine.write("test_it.py", """
        import glob, os, tempfile
        def test_it():
            seen = glob.glob("pytest-of-me/*", root_dir=tempfile.gettempdir())
            assert " ".join(sorted(map(os.path.basename, seen))) == os.environ["SEEN"]
            assert os.path.exists(os.environ["INPUT"])
    """)  # fmt: skip
    before, env = machine.snapshot(), {"TMPDIR": str(temporary), "INPUT": str(named)}
    env["SEEN"] = "" if machine.is_copy else "pytest-1 pytest-2"  # a copy has its own TMPDIR
    machine.json("run", "-n", 1, "--", sys.executable, "-m", "pytest", env=env, code=0)
    assert machine.snapshot() == before
