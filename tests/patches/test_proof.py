"""A patch is offered, and a user's own fix is accepted, only once it has passed all four checks."""

import shlex
import subprocess
import textwrap

import pytest

import flaky_programs as programs

SLEEP = textwrap.dedent(programs.SLEEP)
THE_SLEEP, THE_CHECK = "time.sleep(0.1)  # here", 'mailer.sent == ["Hello"]'
WAITS = "any(mailer.sent or time.sleep(0.01) for _ in range(300))"
TARGET = ("--test", "test_it.py::test_sends", "--", "pytest")
RESTORING_FIXTURE = """
import pytest
import registry

@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(registry, "PLUGINS", registry.PLUGINS.copy())
"""


def git(folder, *words):
    who = ("-c", "user.name=recrash", "-c", "user.email=recrash@example.invalid")
    subprocess.run(["git", *who, *words], cwd=folder, check=True, capture_output=True)


@pytest.fixture(scope="module")
def project(tmp_path_factory, command_in):
    """The command in a checkout with a flaky test, and what `explain --patch` answered there."""
    folder = tmp_path_factory.mktemp("project")
    (folder / "mail.py").write_text(textwrap.dedent(programs.MAILER))
    (folder / "test_it.py").write_text(SLEEP)
    for words in (("init",), ("add", "."), ("commit", "-m", "Add the mailer")):
        git(folder, *words)
    recrash = command_in(folder)
    flags = ("--factor", "pause", "--budget", "10m", "--patch", "fix.diff")
    return recrash, recrash.json("explain", *flags, *TARGET, code=0)


def checked(project, source):
    recrash, found = project
    (recrash.folder / "test_it.py").write_text(source)
    words = shlex.split(found["check_command"])
    flags = words[words.index("explain") + 1 :]
    answer = recrash("explain", "--budget", "10m", *flags)
    git(recrash.folder, "checkout", ".")
    return answer.returncode, " ".join(answer.stdout.split())


def test_from_a_flaky_test_to_a_fix_that_holds_and_those_that_do_not(project):
    """One test, since workers do not share a fixture."""
    recrash, found = project
    patch, places = found["patch"], found["causes"][0]["places"]
    assert [place["role"] for place in places] == ["change", "assertion", "late"]
    assert (places[0]["line"], places[2]["function"]) == (7, "_deliver")
    assert (patch["kind"], patch["after"]["failures"]) == ("poll the condition", 0)
    assert patch["before"]["failures"] > 4 and all(patch["checks"].values())
    assert (recrash.folder / "test_it.py").read_text() == SLEEP
    git(recrash.folder, "apply", "fix.diff")
    assert f"if {THE_CHECK}:" in (recrash.folder / "test_it.py").read_text()

    waiting = SLEEP.replace(THE_SLEEP, WAITS)
    refusals = {
        "it drops an assertion": waiting.replace(f"assert {THE_CHECK}", THE_CHECK),
        " fails with ": SLEEP.replace("0.1", "0.4"),
        "no longer notices when mail.py": waiting.replace(THE_CHECK, "mailer.sent is not None"),
        "test_starts_empty no longer passes": waiting.replace("not Mailer()", "Mailer()"),
    }
    for words, source in refusals.items():
        code, said = checked(project, source)
        assert (code, words in said) == (1, True), said


def test_leaked_state_is_undone_and_the_users_own_fix_is_proven(recrash, write):
    write("registry.py", programs.REGISTRY)
    write("test_it.py", programs.LEAK_UNDER_THE_TEST)
    for words in (("init",), ("add", "."), ("commit", "-m", "Add the registry")):
        git(recrash.folder, *words)
    target = ("--budget", "10m", "--test", "test_it.py::test_default", "--", "pytest")
    found = recrash.json("explain", "--patch", "fix.diff", *target, code=0)
    assert found["patch"]["kind"] == "restore the state"
    unchanged = recrash("explain", "--check-fix", "HEAD", *target)
    assert (unchanged.returncode, "no file differs" in unchanged.stderr) == (2, True)
    git(recrash.folder, "apply", "fix.diff")
    assert recrash.json("explain", "--check-fix", "HEAD", *target, code=0)["patch"]

    git(recrash.folder, "checkout", ".")
    write("conftest.py", RESTORING_FIXTURE)
    proven = recrash.json("explain", "--check-fix", "HEAD", *target, code=0)["patch"]
    assert "+++ b/conftest.py" in proven["diff"] and proven["before"]["failures"] > 4
    (recrash.folder / "registry.py").unlink()
    removed = recrash("explain", "--check-fix", "HEAD", *target)
    assert (removed.returncode, "removes registry.py" in removed.stderr) == (2, True)


def test_no_file_is_written_where_there_is_no_patch(recrash, write):
    write("job.py", "import random\nassert random.random() < 0.5\n")
    done = recrash("explain", "job.py", "--factor", "random_seed", "--patch", "fix.diff")
    assert (done.returncode, "there is no patch" in done.stderr) == (0, True)
    assert not (recrash.folder / "fix.diff").exists()
