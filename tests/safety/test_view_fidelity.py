"""A view neither changes what a program does, nor lets a real file be changed in any way."""

import contextlib
import fcntl
import os
import sqlite3
import subprocess
import sys
import sysconfig
import venv

import pytest

DIES_IN_A_TRANSACTION = """
    import os, sqlite3
    database = sqlite3.connect("app.db", isolation_level=None)
    database.execute("pragma journal_mode = {mode}")
    database.execute("pragma cache_size = 1")
    database.execute("create table if not exists done (n)")
    database.execute("create table if not exists rows (text)")
    database.execute("insert into done values (1)")
    database.execute("begin")
    database.execute("update rows set text = 'lost' || text")
    database.executemany("insert into rows values (?)", [["lost" * 200]] * 300)
    os._exit(1)
"""


@pytest.mark.parametrize(("mode", "exists"), [("delete", True), ("wal", True), ("wal", False)])
def test_a_shared_database_survives_an_attempts_death(machine, mode, exists):
    path = machine.project / "app.db"
    if exists:
        with contextlib.closing(sqlite3.connect(path)) as database, database:
            database.execute("create table rows (text)")
            database.executemany("insert into rows values (?)", [["mine" * 200]] * 300)
    machine.write("job.py", DIES_IN_A_TRANSACTION.format(mode=mode))
    repro = machine.run("job.py", "-n", 3, "-j", 1, "--share", "app.db")
    assert (repro["failures"], repro["notes"]) == (3, [])
    with contextlib.closing(sqlite3.connect(path)) as database:
        assert database.execute("pragma integrity_check").fetchall() == [("ok",)]
        assert database.execute("select text from rows").fetchall() == [("mine" * 200,)] * (
            300 * exists
        )
        assert database.execute("select count(*) from done").fetchone() == (3,)


def test_a_shared_database_keeps_the_log_of_a_program_that_has_it_open(machine):
    machine.write("job.py", """
        import sqlite3
        sqlite3.connect("app.db", isolation_level=None).execute("insert into done values (2)")
    """)  # fmt: skip
    with contextlib.closing(sqlite3.connect(machine.project / "app.db")) as database:
        database.executescript("pragma journal_mode = wal; create table done as select 1")
        machine.run("job.py", "-n", 2, "-j", 1, "--share", "app.db", code=0)
        assert database.execute("select * from done").fetchall() == [(1,), (2,), (2,)]


def test_sharing_a_database_does_not_share_its_folder(machine):
    machine.write("data/app.db")
    beside = machine.write("data/notes.txt", "mine")
    machine.write("job.py", """
        import pathlib
        pathlib.Path("data/app.db").resolve().with_name("notes.txt").write_text("lost")
    """)  # fmt: skip
    repro = machine.run("job.py", "-n", 1, "--share", "data/app.db")
    assert (beside.read_text(), repro["signatures"]) == ("mine", [])


def test_no_call_changes_a_real_file(every_machine):
    machine = every_machine
    outside = machine.write("../../../data/table.csv", "mine")
    with machine.write("large.bin").open("wb") as file:
        file.truncate(9 * 2**20)
    machine.write("job.py", f"""
        import os
        for path in ({str(outside)!r}, {str(machine.project / "large.bin")!r}, "large.bin"):
            for change in (
                lambda: os.chmod(path, 0o600),
                lambda: os.fchmod(os.open(path, os.O_RDONLY), 0o400),
                lambda: os.utime(path, (1, 1)),
                lambda: os.utime(os.open(path, os.O_RDONLY), (2, 2)),
                lambda: os.setxattr(path, "user.mark", b"x"),
                lambda: os.truncate(path, 1),
                lambda: open(f"/proc/self/fd/{{os.open(path, os.O_RDONLY)}}", "w").write("lost"),
                lambda: (os.link(path, "hard"), open("hard", "w").write("lost")),
                lambda: (os.symlink(path, "soft"), open("soft", "w").write("lost")),
                lambda: os.mkdir(path + ".new"),
                lambda: os.rename(path, path + ".old"),
                lambda: os.unlink(path),
            ):
                try:
                    change()
                except OSError:
                    pass
    """)  # fmt: skip
    before = machine.snapshot()
    machine.run("job.py", "-n", 1, code=0)
    assert machine.snapshot() == before and not os.listxattr(outside)


def test_a_large_folder_is_a_folder_and_a_large_file_a_file(machine):
    for folder in ("data/images", "data/old"):
        for number in range(1010):
            machine.write(f"{folder}/{number}.png")
    machine.write("data/images/deep/last.png")
    machine.write("../../.cache/tool/old.bin")
    with machine.write("data/weights.bin").open("wb") as file:
        file.truncate(9 * 2**20)
    machine.write("job.py", """
        import os, pathlib, shutil
        if os.path.exists("data/old"):
            shutil.rmtree("data/old")
            shutil.rmtree(os.path.expanduser("~/.cache/tool"))
        assert len(list(pathlib.Path("data").rglob("*.png"))) == 1011
        assert sum(len(names) for _, _, names in os.walk("data")) == 1012
        try:  # with nothing printed that could tell of a refusal
            os.chmod("data/weights.bin", 0o640)
            open("data/images/deep/last.png", "a").write("more")
        except OSError:
            raise SystemExit(1) from None
        assert not os.path.islink("data/weights.bin")
        os.rename("data/weights.bin", "moved"), os.rename("moved", "data/weights.bin")
    """)  # fmt: skip
    before = machine.snapshot()
    repro = machine.run("job.py", "-n", 2, "-j", 1)
    assert (repro["verdict"], repro["reason"], repro["signatures"]) == ("passed", None, [])
    assert machine.snapshot() == before


@pytest.mark.parametrize("style", ["path", "finder"])
def test_an_editable_install_is_imported_from_the_view(machine_called, style):
    machine = machine_called("root-copy")
    venv.create(environment := machine.top / "env", symlinks=True)
    (site,) = environment.glob("lib/*/site-packages")
    package = machine.write("src/tool/__init__.py")
    finder = f"""
import importlib.util, sys
class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name == "tool":
            return importlib.util.spec_from_file_location(name, {str(package)!r})
sys.meta_path.append(Finder)
"""
    (site / "__editable___tool.py").write_text(finder if style == "finder" else "")
    pointer = "import __editable___tool" if style == "finder" else str(machine.project / "src")
    (site / "tool.pth").write_text(pointer)
    machine.write("job.py", """
        import os, subprocess, sys, tool
        assert os.path.samefile(tool.__path__[0], "src/tool")
        open(os.path.join(tool.__path__[0], "cache.txt"), "w")
        sys.argv[1:] or subprocess.run([sys.executable, "job.py", "child"], check=True)
    """)  # fmt: skip
    repro = machine.run("job.py", "-n", 1, env={"VIRTUAL_ENV": str(environment)})
    assert (repro["verdict"], repro["reason"]) == ("passed", None)
    assert not package.with_name("cache.txt").exists()


def test_a_lock_that_the_real_job_holds_is_held_in_the_view(machine):
    machine.write("job.py", """
        import fcntl, sys
        def is_free(take, name, *where):
            try:
                take(open(name, "a"), fcntl.LOCK_EX | fcntl.LOCK_NB, *where)
            except OSError:
                return False
            return True
        for _ in range(1000):  # as SQLite does, after which not every call is looked at
            is_free(fcntl.lockf, "own.lock")
        found = is_free(fcntl.flock, "a.lock"), is_free(fcntl.lockf, "b.lock", 1, 5)
        assert found == (sys.argv[1] == "free",) * 2
        assert is_free(fcntl.lockf, "b.lock", 1, 0)
    """)  # fmt: skip
    with machine.write("a.lock").open("a") as one, machine.write("b.lock").open("a") as two:
        fcntl.flock(one, fcntl.LOCK_EX)
        fcntl.lockf(two, fcntl.LOCK_EX, 1, 5)
        assert machine.run("job.py", "-n", 2, "--", "held")["verdict"] == "passed"
    assert machine.run("job.py", "-n", 4, "-j", 2, "--", "free")["verdict"] == "passed"


@pytest.mark.parametrize("name", ["root-overlay", "user-overlay"])
def test_a_view_that_is_built_again_has_no_more_mounts(machine_called, name):
    machine = machine_called(name)
    source = """
        open("written", "w").close()
        points = [line.split()[4] for line in open("/proc/self/mountinfo")]
        raise ValueError(sum("/recrash-" in point and "/view" in point for point in points))
    """
    scripts = [machine.write(f"{each}.py", source) for each in "abc"]
    repros = machine.json("run", *scripts, "-n", 1, "-j", 1, code=1)["repros"]
    assert [repro["signatures"][0]["crash"]["message"] for repro in repros] == ["1"] * 3


def test_shared_memory_is_in_memory_and_others_segments_stay_as_they_are(machine):
    with open(theirs := f"/dev/shm/recrash-test-{os.urandom(6).hex()}", "w") as file:
        file.write("mine")
    try:
        os.chmod(theirs, 0o666)
        machine.write("job.py", f"""
            import ctypes, mmap, os
            file = os.open({theirs!r} + "-own", os.O_RDWR | os.O_CREAT)
            os.ftruncate(file, 4096)
            memory = mmap.mmap(file, 4096)
            memory[0] = 1
            memory.madvise(mmap.MADV_REMOVE)
            free = os.statvfs("/dev/shm").f_blocks
            assert free == {os.statvfs("/dev/shm").f_blocks}, "it is on another file system"
            try:
                open({theirs!r}, "w").write("lost")
            except OSError:
                pass
        """)  # fmt: skip
        assert machine.run("job.py", "-n", 2, "-j", 1)["verdict"] == "passed"
        with open(theirs) as file:
            assert (file.read(), os.path.exists(f"{theirs}-own")) == ("mine", False)
    finally:
        os.unlink(theirs)


@pytest.mark.parametrize("name", ["root-overlay", "root-copy"])
def test_a_large_file_that_is_opened_for_update_is_copied_once_and_not_called_changed(
    machine_called, name
):
    machine = machine_called(name)
    with machine.write("data.npy").open("wb") as file:
        file.truncate(64 * 2**20)
    machine.write("job.py", "import mmap\nmmap.mmap((f := open('data.npy', 'r+b')).fileno(), 0)[0]")
    (note,) = machine.run("job.py", "-n", 3, "-j", 1, code=0)["notes"]
    assert "data.npy was opened for writing" in note and note.endswith("(1 attempt)")


def test_a_folder_that_the_user_may_not_read_stays_so(machine_called):
    machine = machine_called("user-copy")
    (machine.project / "closed").mkdir(0o300)
    machine.write("job.py", "import os\nos.listdir('closed')")
    assert machine.run("job.py", "-n", 1)["signatures"][0]["crash"]["type"] == "PermissionError"


def test_a_refusal_that_the_program_hides_is_told(machine_called):
    machine = machine_called("root-copy")
    outside = machine.write("../../../data/table.csv")
    machine.write("job.py", f"try: open({str(outside)!r}, 'w')\nexcept OSError: exit(1)")
    (note,) = machine.run("job.py", "-n", 1)["notes"]
    assert f"refused its writes in {outside.parent}" in note


def test_a_python_whose_vfork_holds_the_gil_can_start_attempts(machine_called):
    check = f"import sys; assert {sys.version_info[:2]} < sys.version_info < (3, 11, 5)"
    if subprocess.run(f"/usr/bin/python3 -c '{check}'", shell=True, capture_output=True).returncode:
        pytest.skip("the system's Python is not such a one, or cannot use these packages")
    machine = machine_called("root-copy")
    machine.recrash.argv = (*machine.recrash.argv[:-3], "/usr/bin/python3", "-m", "recrash")
    machine.write("job.py")
    env = {"PYTHONPATH": os.pathsep.join(path for path in sys.path if "/lib/python3" not in path)}
    env["PYTHONPATH"] += os.pathsep + sysconfig.get_path("purelib")
    assert machine.run("job.py", "-n", 1, env=env)["verdict"] == "passed"
