"""A checkout must run as the user's own tree does, or the search must say that it cannot."""

import subprocess
import sys

import pytest


def regression(repo, name="lib.py"):
    good = repo.rate(0, name)
    repo.idle(1)
    culprit = repo.rate(1, name)
    repo.idle(1)
    return good, culprit


@pytest.mark.parametrize("flags", [(), ("--build", "test ! -e data")])
def test_ignored_data_is_there_once_any_build_is_over(repo, bisect, flags):
    repo.commit({".gitignore": "data/\n*.csv\n"})
    script = "open('data/a'), open('b.csv')\nimport lib; lib.work()"
    repo.write({"data/a": "", "b.csv": "", "check.py": script})
    good, culprit = regression(repo)
    assert bisect(good, "HEAD", *flags, "check.py")["culprit"] == culprit


def test_a_filter_of_the_local_config_is_applied(repo, bisect):
    for way in ("clean", "smudge"):
        repo.git("config", f"filter.rot.{way}", "tr a-z n-za-m")
    repo.write({".git/info/attributes": "lib.py filter=rot\n"})
    good, culprit = regression(repo)
    assert bisect(good, "HEAD")["culprit"] == culprit


def test_gits_defaults_for_a_new_repository_play_no_part(repo, bisect):
    good, culprit = regression(repo)
    defaults = {"GIT_DEFAULT_HASH": "sha256", "GIT_DEFAULT_REF_FORMAT": "reftable"}
    assert bisect(good, "HEAD", env=defaults)["culprit"] == culprit


def test_an_installed_copy_does_not_stand_in_for_the_commits(repo, bisect, tmp_path):
    good, culprit = regression(repo, "python/lib/__init__.py")
    env = tmp_path / "env"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", env], check=True)
    (site,) = env.glob("lib/*/site-packages")
    (site / "lib").mkdir()
    (site / "lib/__init__.py").write_text("def work(luck): 1 / 0")
    assert bisect(good, "HEAD", env={"VIRTUAL_ENV": str(env)})["culprit"] == culprit


def test_a_copy_that_the_script_insists_on_is_named(repo, bisect, write):
    good, _ = regression(repo)
    copy = write("elsewhere/lib.py", "1 / 0")
    repo.write({"check.py": f"import sys; sys.path.insert(0, {str(copy.parent)!r}); import lib"})
    done = bisect(good, "HEAD", "--max-attempts", 8, "check.py", text=True)
    assert done.returncode == 3 and str(copy) in done.stderr


def test_a_submodule_that_has_moved_is_found(repo, bisect, tmp_path):
    inner = type(repo)(tmp_path / "inner")
    inner.commit({"table.txt": ""})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", inner.folder, "old")
    script = "import glob, lib\nassert glob.glob('*/table.txt')\nlib.work()"
    repo.write({"check.py": script})
    good, culprit = regression(repo)
    repo.git("mv", "old", "new")
    repo.idle(2)
    assert bisect(good, "HEAD")["culprit"] == culprit


def test_an_older_bug_under_the_same_signature_is_not_blamed(repo, bisect):
    def lib(first, second):
        return {
            "lib.py": f"A, B = {first}, {second}\ndef work(luck):\n    assert A\n    assert B\n"
        }

    good = repo.commit(lib(1, 1))
    repo.commit(lib(1, 0))
    repo.idle(3)
    repo.commit(lib(1, 1))
    repo.idle(1)
    culprit = repo.commit(lib(0, 1))
    assert bisect(good, "HEAD")["culprit"] == culprit
