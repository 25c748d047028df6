import shutil
import subprocess

import pytest

# Fails on a fixed share of its executions, in an order that is the same in every test run.
CHECK = """\
import os, random
import lib

with open(os.environ["TICKETS"], "a") as tickets:
    tickets.write(".")
    tickets.flush()
    luck = random.Random(tickets.tell()).random()
lib.work(luck)
"""


class Repo:
    def __init__(self, folder):
        self.folder = folder
        self.count = 0
        folder.mkdir()
        self.git("init", "-q", "-b", "main")

    def git(self, *args):
        settings = ("user.name=test", "user.email=test@example.invalid", "commit.gpgsign=false")
        settings += ("maintenance.auto=false",)  # it goes on after a commit, and holds a lock file
        command = ["git", *(word for each in settings for word in ("-c", each)), *args]
        return subprocess.check_output(command, cwd=self.folder, text=True).strip()

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def commit(self, files=None):
        self.count += 1
        files = files or {f"notes/{self.count}": ""}
        self.write(files)
        self.git("add", "--", *files)
        self.git("commit", "-q", "-m", f"change {self.count}")
        return self.git("rev-parse", "HEAD")

    def rate(self, share, name="lib.py", error="ValueError('the sum is wrong')"):
        return self.commit(
            {name: f"def work(luck=0):\n    if luck < {share}:\n        raise {error}\n"}
        )

    def idle(self, commits):
        return [self.commit() for _ in range(commits)][-1]

    def merge(self, branch):
        self.git("merge", "-q", "--no-ff", "-m", f"merge {branch}", branch)
        return self.git("rev-parse", "HEAD")

    def snapshot(self):
        paths = (path for path in self.folder.rglob("*") if path.is_file())
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


@pytest.fixture
def repo(tmp_path):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    repo = Repo(tmp_path / "project")
    repo.write({"check.py": CHECK})
    return repo


@pytest.fixture
def bisect(recrash, repo, tmp_path):
    recrash.share(tmp_path / "tickets").touch()

    def bisect(good, bad, *args, text=False, cwd=None, env=None):
        flags = ("--good", good, "--bad", bad, "-j", 1, "--results", tmp_path / "store")
        options = {
            "cwd": cwd or repo.folder,
            "env": {"TICKETS": str(tmp_path / "tickets"), **(env or {})},
        }
        if text:
            return recrash("bisect", *flags, *(args or ["check.py"]), **options)
        return recrash.json("bisect", *flags, *(args or ["check.py"]), code=0, **options)

    return bisect
