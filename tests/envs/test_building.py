import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from recrash.envs import Preparer, prune
from recrash.model.errors import CannotRun, OutOfTime
from recrash.model.repro import Repro
from wheels import make_wheel

GADGET = ("gadget",)


def version_of_gadget(python):
    code = "import gadget; print(gadget.VERSION, end='')"
    return subprocess.check_output([python, "-c", code], text=True)


def line_with(process, text):
    return next(line for line in process.stdout if text in line)


@pytest.mark.parametrize("zone", ["UTC", "Etc/GMT-14"])
def test_a_date_gives_the_packages_of_that_day_in_any_time_zone(environment, monkeypatch, zone):
    monkeypatch.setenv("TZ", zone)
    built = environment(packages=GADGET, exclude_newer="2020-01-05")
    assert built.packages == {"gadget": "1.0", "sprocket": "1.1"}
    assert version_of_gadget(built.python) == "1.0"


def test_it_is_compiled_once_and_then_needs_no_index(environment, index, said, builds, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    first = environment(packages=("gadget", "sprocket"))
    assert list(builds()[0].glob("lib/*/site-packages/__pycache__/gadget.*.pyc"))
    assert "building Python" in said[0]
    said.clear()
    index.requests.clear()
    assert environment(packages=("sprocket", "gadget")) == first
    assert (said, index.requests) == ([], [])


def test_pre_releases_come_only_when_asked_for(environment, index, monkeypatch):
    monkeypatch.setenv("UV_PRERELEASE", "allow")
    index.publish("gadget", "3.0rc1", "2022-01-01")
    assert environment(packages=GADGET).packages["gadget"] == "2.0"
    assert environment(packages=GADGET, prerelease=True).packages["gadget"] == "3.0rc1"


def test_a_change_in_an_included_requirements_file_is_noticed(environment, write):
    outer = str(write("wanted/all.txt", "-r more/pins.txt  # the rest\n"))
    for version in ("1.0", "2.0"):
        write("wanted/more/pins.txt", f"gadget=={version}\n")
        assert environment(requirements=outer).packages["gadget"] == version


@pytest.mark.parametrize("form", ["./wheels/{}", "wheels/{}", "gadget @ ./wheels/{}"])
def test_a_local_wheel_is_found_beside_the_repro_and_watched(environment, tmp_path, builds, form):
    wheel = make_wheel(tmp_path / "my repro" / "wheels", "gadget", "7.0")
    keys = {"packages": (form.format(wheel.name),), "path": str(tmp_path / "my repro" / "r.yaml")}
    assert environment(**keys).packages == {"gadget": "7.0"}
    make_wheel(wheel.parent, "gadget", "7.0", requires=["sprocket"])
    assert "sprocket" in environment(**keys).packages
    assert len(builds()) == 1


def test_what_cannot_be_resolved_gives_the_reason_once_and_leaves_nothing(said, builds):
    repro = Repro("example", (), packages=("gadget==9",))
    with Preparer(said.append) as preparer:
        for _ in range(2):
            with pytest.raises(CannotRun, match="no version of gadget==9"):
                preparer.prepare(repro)
    assert sum("building" in line for line in said) == 1
    assert builds() == []


def test_a_cache_that_cannot_be_written_is_an_error_with_a_cure(environment, write):
    write("cache", "a file where the folder should be")
    with pytest.raises(CannotRun, match="Set RECRASH_CACHE"):
        environment(packages=GADGET)


def test_an_environment_that_was_tampered_with_is_built_again(environment, builds):
    environment(packages=GADGET)
    (metadata,) = builds()[0].glob("lib/*/site-packages/sprocket-*")
    metadata.rename(metadata.with_name("sprocket-0.1.dist-info"))
    assert environment(packages=GADGET).packages["sprocket"] == "1.2"
    (only,) = builds()
    (only / "bin" / "python").unlink()
    assert version_of_gadget(environment(packages=GADGET).python) == "2.0"


def test_pip_in_setup_cannot_reach_another_environment(environment):
    with pytest.raises(CannotRun, match="has no pip"):
        environment(packages=GADGET, setup=(("sh", "-c", "pip --version"),))


def test_two_runs_at_once_build_it_once(other_run, index, builds):
    index.may_download.clear()
    first = other_run(packages=GADGET)
    index.downloading.wait()
    second = other_run(packages=GADGET)
    line_with(second, "waiting for another run")
    assert prune(0) == ()
    index.may_download.set()
    assert line_with(first, "ready").split()[1] == line_with(second, "ready").split()[1]
    assert len(builds()) == 1


def test_a_build_that_was_killed_is_never_used(other_run, index, environment, builds):
    index.may_download.clear()
    killed = other_run(packages=GADGET)
    index.downloading.wait()
    killed.kill()
    killed.wait()
    (cut_short,) = builds()
    index.may_download.set()
    built = environment(packages=GADGET)
    assert not Path(built.python).is_relative_to(cut_short)
    assert version_of_gadget(built.python) == "2.0"


def test_a_deadline_ends_a_build_and_the_wait_for_another_runs(other_run, index, said, builds):
    index.may_download.clear()
    repro = Repro("example", (), packages=GADGET)
    with Preparer(said.append) as preparer, pytest.raises(OutOfTime):
        preparer.prepare(repro, time.monotonic() + 0.5)
    assert builds() == []
    line_with(other_run(packages=GADGET), "building")
    with Preparer(said.append) as preparer, pytest.raises(OutOfTime, match="another run"):
        preparer.prepare(repro, time.monotonic() + 0.1)


def test_a_refresh_follows_the_index_and_spares_a_run_under_way(index, environment, said, builds):
    with Preparer(said.append) as preparer:
        old = preparer.prepare(Repro("example", (), packages=GADGET)).environment
        index.publish("gadget", "3.0", "2022-01-01")
        assert environment(packages=GADGET) == old
        assert environment(packages=GADGET, refresh=True).packages == {"gadget": "3.0"}
        assert "gadget 2.0 → 3.0" in said[-1]
        assert version_of_gadget(old.python) == "2.0"
    assert len(prune(3600)) == 1
    assert environment(packages=GADGET).packages == {"gadget": "3.0"}
    assert len(builds()) == 1


def test_a_refresh_that_fails_is_an_error_and_keeps_the_old_build(index, environment):
    old = environment(packages=GADGET)
    index.files.clear()
    with pytest.raises(CannotRun):
        environment(packages=GADGET, refresh=True)
    assert environment(packages=GADGET) == old


def test_a_day_in_the_past_needs_no_refresh(environment):
    keys = {"packages": GADGET, "exclude_newer": "2020-01-05"}
    assert environment(**keys) == environment(refresh=True, **keys)


def test_prune_goes_by_last_use_and_spares_what_is_held_or_foreign(
    environment, other_run, builds, write
):
    line_with(other_run(packages=GADGET), "ready")
    for packages in ("sprocket", "sprocket==1.0"):
        environment(packages=(packages,))
    for build in builds():
        os.utime(build.parent / "in-use.lock", (1, 1))
    environment(packages=("sprocket",))
    foreign = write("cache/environments/notes/mine.txt", "")
    (would,) = prune(3600, dry_run=True)
    assert "sprocket==1.0" in would.description
    assert len(builds()) == 3
    assert prune(3600) == (would,)
    assert len(builds()) == 2
    assert len(prune(0)) == 1
    assert version_of_gadget(builds()[0] / "bin" / "python") == "2.0"
    assert foreign.exists()


def test_the_command_reports_an_error_and_still_runs_the_others(recrash, write):
    recrash.env |= {k: v for k, v in os.environ.items() if k.startswith(("UV_", "PIP_", "RECR"))}
    write("repros/a.yaml", "code: pass\npackages: [gadget==9]")
    write("repros/b.yaml", f"code: import gadget\npython: {sys.executable}\npackages: [gadget]")
    document = recrash.json("run", "repros", "-n", 1, code=3)
    assert [repro["verdict"] for repro in document["repros"]] == ["error", "passed"]
