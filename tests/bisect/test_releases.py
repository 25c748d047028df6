import os
import shutil
import subprocess
import sys

import pytest

from wheels import make_wheel

USES_GADGET = """
import gadget, sprocket
if gadget.VERSION < "1.2":
    raise TypeError("got None where a tensor was expected")
if gadget.VERSION == "1.2" and BROKEN:
    raise TypeError("this object is not serialisable")
"""


@pytest.fixture
def index(tmp_path):
    """A dated index in a folder. Each gadget comes out on the day after a new sprocket."""
    links = {"gadget": [], "sprocket": []}
    for month, version in enumerate(("1.0", "1.1", "1.2", "1.3rc1", "1.3", "1.4"), start=1):
        for day, name in enumerate(("sprocket", "gadget"), start=1):
            own = version if name == "gadget" else f"{month}.0"
            wheel = make_wheel(tmp_path / "index" / name, name, own, ["sprocket"][: day - 1])
            date = f"2020-0{month}-0{day}T12:00:00Z"
            links[name].append(f'<a href="{wheel.name}" data-upload-time="{date}">{wheel.name}</a>')
    for name, anchors in links.items():
        (tmp_path / "index" / name / "index.html").write_text("\n".join(anchors))
    return {
        "UV_DEFAULT_INDEX": (tmp_path / "index").as_uri(),
        "UV_INDEX_URL": "",
        "UV_CACHE_DIR": str(tmp_path / "uv"),
        "UV_NO_CONFIG": "1",
        "PIP_CONFIG_FILE": os.devnull,
        "RECRASH_CACHE": str(tmp_path / "cache"),
    }


def test_the_release_with_the_fix_is_found_among_packages_of_its_time(recrash, write, index):
    write("r.py", USES_GADGET.replace("BROKEN", "False"))
    flags = ("--package", "gadget", "--bad", "1", "--good", "1.4")
    found = recrash.json("bisect", *flags, "r.py", env=index, code=0)
    assert (found["culprit"], found["direction"]) == ("1.2", "fix")
    assert "sprocket 2.0 → 3.0" in " ".join(found["notes"])


def test_a_release_that_fails_in_another_way_is_named(recrash, write, index):
    write("r.py", USES_GADGET.replace("BROKEN", "True"))
    write("r.yaml", "script: r.py\npackages: [gadget==1.0]\nexpect: {type: TypeError}\n")
    flags = ("--package", "gadget", "--bad", "1.0", "--good", "1.4")
    said = recrash("bisect", *flags, "r.yaml", env=index).stdout
    assert "was fixed by gadget 1.2 or 1.3 (" in said
    assert "1.2 is no evidence, because it fails in another way" in said
    assert "1.3rc1" not in said


def mark(tmp_path, old, new):
    page = tmp_path / "index/gadget/index.html"
    page.write_text(page.read_text().replace(old, new))


def test_with_no_good_release_it_looks_backward_from_the_latest(recrash, write, index):
    write("r.py", "import gadget\nassert gadget.VERSION < '1.2'")
    flags = ("--package", "gadget", "--bad", "latest")
    assert recrash.json("bisect", *flags, "r.py", env=index, code=0)["culprit"] == "1.2"


def test_a_yanked_release_is_never_the_fix(recrash, write, index, tmp_path):
    mark(tmp_path, '<a href="gadget-1.2', '<a data-yanked="" href="gadget-1.2')
    write("r.py", USES_GADGET.replace("BROKEN", "False"))
    flags = ("--package", "gadget", "--bad", "1.0", "--good", "1.4")
    found = recrash.json("bisect", *flags, "r.py", env=index, code=0)
    assert found["culprit"] == "1.3"
    assert "Yanked, and not tried, between the two: 1.2." in found["notes"]


def test_a_wheel_that_came_late_does_not_move_its_release(recrash, write, index, tmp_path):
    late = '<a href="gadget-1.1-cp27-none-win32.whl" data-upload-time="2020-12-01T00:00:00Z">'
    mark(
        tmp_path,
        '<a href="gadget-1.1',
        f'{late}gadget-1.1-cp27-none-win32.whl</a><a href="gadget-1.1',
    )
    write("r.py", "import sprocket\nassert sprocket.VERSION < '3'")
    flags = ("--package", "gadget", "--good", "1.0", "--bad", "1.4")
    assert recrash.json("bisect", *flags, "r.py", env=index, code=0)["culprit"] == "1.2"


def test_of_several_upgrades_between_two_runs_the_one_that_did_it_is_named(recrash, write, index):
    write("r.py", "import sprocket\nassert sprocket.VERSION < '3'")
    for day in ("2020-01-15", "2020-05-15"):
        write("r.yaml", f"script: r.py\npackages: [gadget]\nexclude_newer: {day}\n")
        recrash("run", "r.yaml", "-n", 1, env=index)
    flags = ("--package", "all", "--good", 1, "--bad", 2)
    said = recrash("bisect", *flags, "r.yaml", env=index).stdout
    assert 'came with sprocket==5.0 "from ' in said
    assert recrash(*said.rpartition(": recrash ")[2].split(), env=index).returncode == 0


def test_an_unknown_release_is_set_beside_the_known(recrash, write, index):
    write("r.py", "")
    done = recrash(
        "bisect", "--package", "gadget", "--bad", "1.0", "--good", "9", "r.py", env=index
    )
    assert done.returncode == 2
    assert "no release '9'" in done.stderr
    assert "1.4" in done.stderr


def test_interpreters_are_searched(recrash, write):
    minor = sys.version_info.minor
    older = shutil.which(f"python3.{minor - 1}")
    installed = os.path.expanduser("~/.pyenv/versions")
    in_pyenv = os.path.isdir(installed) and f"3.{minor - 1}." in " ".join(os.listdir(installed))
    if not in_pyenv and not (older and subprocess.run([older, "-V"]).returncode == 0):
        pytest.skip(f"Python 3.{minor - 1} is not installed")
    write("r.py", f"import sys\nassert sys.version_info.minor < {minor}\n")
    flags = ("--package", "python", "--good", f"3.{minor - 1}", "--bad", f"3.{minor}")
    assert recrash.json("bisect", *flags, "r.py", code=0)["culprit"] == f"3.{minor}"
