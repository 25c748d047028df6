"""`init` against an index: which release a report means, and building it as of its day."""

import io
import os
import tarfile
import zipfile

import pytest

from recrash.jobs.init.era import eras_of
from recrash.model.errors import CannotRun
from recrash.parse.issue.versions import Versions
from wheels import make_wheel

REPORT = """
    {}

    ```python
    import gadget
    assert gadget.VERSION != "2.0", "the gadget has come loose"
    ```
    AssertionError: the gadget has come loose
"""


@pytest.fixture
def recrash(index, recrash):
    """The command, made once the test's index is the only one."""
    recrash.env = {**os.environ, "PATH": recrash.env["PATH"]}
    return recrash


@pytest.mark.parametrize(
    ("versions", "pins"),
    [
        (Versions(("0.2", "2.0")), ["gadget==2.0"]),
        (Versions(("0.2",)), ["gadget"]),
        (Versions(("0.10",)), ["gadget==0.1.0", "gadget"]),
        (Versions(("2.0.dev3",)), ["gadget==1.0", "gadget==2.0", "gadget"]),
        (Versions((), ("1.0",)), ["gadget==2.0", "gadget"]),
    ],
)
def test_a_version_that_is_no_release_gives_way(index, versions, pins):
    index.publish("gadget", "0.1.0", "2019-01-01")
    assert [era.packages[0] for era in eras_of(None, {"gadget": versions})] == pins


def test_a_release_with_no_wheel_gets_a_python_of_its_time(index):
    index.files["relic"] = [
        {
            "filename": "relic-1.0.tar.gz",
            "url": "x",
            "hashes": {},
            "upload-time": "2017-01-01T12:00:00Z",
        }
    ]
    assert eras_of(None, {"relic": Versions(("1.0",))})[0].python == "3.7"


def test_a_good_and_a_bad_version_give_a_bisect(recrash, write):
    write("bug.md", REPORT.format("It works with gadget 1.0 but not 2.0."))
    assert (
        "recrash bisect --package gadget --good 1.0 --bad 2.0 bug\n"
        in recrash("init", "bug.md").stdout
    )


def test_only_try_runs_the_readings_and_it_keeps_the_one_that_fails(
    recrash, write, tmp_path, builds
):
    write("bug.md", REPORT.format("gadget 1.0\n    Or was it gadget 2.0?"))
    assert "recrash init bug.md --try -o bug-tried" in recrash("init", "bug.md").stdout
    assert not builds()
    done = recrash("init", "bug.md", "--try", "-o", "bug-tried")
    assert "Reading 1 of 2 did not fail.\nReading 2 of 2 fails as the report says" in done.stdout
    assert "[gadget==2.0]" in (tmp_path / "bug-tried/repro.yaml").read_text()
    assert not (tmp_path / "results").exists()


def publish_relic(index, building):
    """A release of 2014 with no wheel, whose build runs this statement in a newer setuptools."""
    index.publish("setuptools", "1.0", "2013-01-01")
    index.publish("setuptools", "70.0", "2024-01-01")
    with zipfile.ZipFile(index.folder / "setuptools-70.0-py3-none-any.whl", "a") as tools:
        build = f"import shutil\ndef build_wheel(to, *a, **k):\n    {building}\n"
        tools.writestr("backend.py", build)
    project = b'[build-system]\nrequires = ["setuptools>=40.8"]\nbuild-backend = "backend"\n'
    with tarfile.open(index.folder / "relic-1.0.tar.gz", "w:gz") as archive:
        member = tarfile.TarInfo("relic-1.0/pyproject.toml")
        member.size = len(project)
        archive.addfile(member, io.BytesIO(project))
    source = {"filename": "relic-1.0.tar.gz", "url": "/files/relic-1.0.tar.gz", "hashes": {}}
    index.files["relic"] = [source | {"upload-time": "2014-01-01T12:00:00Z"}]


def test_a_build_that_fails_with_newer_tools_too_shows_why(index, environment):
    publish_relic(index, "raise SystemExit('no compiler here')")
    with pytest.raises(CannotRun, match="no compiler here"):
        environment(packages=("relic==1.0",), exclude_newer="2014-01-02")


def test_an_old_source_release_is_built_with_newer_tools_and_runs_with_old_ones(
    index, environment, tmp_path
):
    wheel = make_wheel(tmp_path / "made", "relic", "1.0", requires=["setuptools"])
    publish_relic(index, f"shutil.copy({str(wheel)!r}, to); return {wheel.name!r}")
    built = environment(packages=("relic==1.0",), exclude_newer="2014-01-02")
    assert dict(built.packages) == {"relic": "1.0", "setuptools": "1.0"}
