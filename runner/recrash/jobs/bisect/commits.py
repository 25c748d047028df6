"""The commits of a git repository, each in a private checkout."""

import os
import shlex
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from recrash.campaign import Arm, Campaign
from recrash.envs.git import Commit, Repository
from recrash.jobs.bisect.checkout_repro import CheckoutRepro
from recrash.jobs.bisect.history import Candidate, Line
from recrash.model.errors import BadInput, CannotRun
from recrash.model.patterns import regex
from recrash.model.repro import Repro
from recrash.model.text import printable
from recrash.workspace.folders import remove_tree

_INSTALLS = regex(r"(?:^|[;&|]\s*)(?:(?:uv|python[\d.]* -m) )?pip3? install\b[^;&|]*")
_INSTALLS_ELSEWHERE = regex(r"\s(-t|--target|--prefix|--root|--python)\b")


class Commits:
    package: str | None = None

    def __init__(self, repro: Repro, good: str, bad: str, build: str | None, folder: Path) -> None:
        """Lay out the commits from `good` to `bad`. Checkouts are made in `folder`."""
        _refuse_shared_installs(build or "")
        self._repository = repository = Repository(os.getcwd())
        self._build = build
        self._folder = folder
        self._commits: dict[str, Commit] = {}
        ends = self._ends = repository.resolve(good), repository.resolve(bad)
        if ends[0] == ends[1]:
            raise BadInput("--good and --bad are the same commit", "Name two that differ.")
        base = repository.merge_base(*ends)
        if not base:
            cure = "Name two commits of one history. A shallow clone needs `git fetch --unshallow`."
            raise BadInput(f"{good} and {bad} have no ancestor in common", cure)
        back, forward = (self._path(base, end) for end in ends)
        self.line = Line(back[::-1] + forward[1:], oldest=len(back) - 1)
        self._checkout_repro = CheckoutRepro(repro, repository, ends)

    def branches(self, merge: Candidate, parent: Candidate) -> Sequence[Line]:
        tips = [tip for tip in self._commits[merge.id].parents if tip != parent.id]
        forks = [(self._repository.merge_base(parent.id, tip), tip) for tip in tips]
        return [Line((*self._path(fork, tip), merge), oldest=0) for fork, tip in forks if fork]

    def build(self, candidate: Candidate, campaign: Campaign) -> Arm:
        checkout = self._checkout(candidate)
        campaign.progress.say(f"checking out {candidate.name}")
        try:
            remove_tree(checkout)  # left over if the search was begun again
            self._repository.check_out(candidate.id, checkout)
            repro = replace(self._checkout_repro.into(checkout), variant=candidate.name)
        except OSError as error:
            raise CannotRun(f"cannot be checked out: {error}") from error
        builds = bool(self._build or repro.setup or self._checkout_repro.is_installed)
        if not builds:
            self._checkout_repro.add_ignored(checkout)
        arm = self._built(repro, checkout, campaign)
        if builds:  # after the build, or it would reuse what was built in the working tree
            self._checkout_repro.add_ignored(checkout)
        return arm

    def _built(self, repro: Repro, checkout: Path, campaign: Campaign) -> Arm:
        if not self._build:
            return campaign.arm(repro)
        here = self._checkout_repro.current_folder(checkout)
        build = ("sh", "-ec", self._build)
        if repro.cwd == here:
            return campaign.arm(replace(repro, setup=(build, *repro.setup)))
        if not campaign.is_local:
            raise BadInput(
                "on a cluster, --build needs a repro that runs in the current folder",
                "Give a script or a command, or move the build into the repro's `setup`.",
            )
        # The build comes before the repro's files are copied, since it may make some of them.
        campaign.arm(replace(repro, cwd=here, setup=(build,)))
        return campaign.arm(repro)

    def discard(self, candidate: Candidate) -> None:
        remove_tree(self._checkout(candidate).parent)

    def check_sources(self, loaded: Collection[str]) -> None:
        checkouts = f"{os.path.realpath(self._folder)}/"
        changed = self._repository.changed_files(*self._ends)
        inside = [path for path in loaded if path.startswith(checkouts)]
        for name in (f"/{name}" for name in changed if name.endswith(".py")):
            copy = next((path for path in sorted(loaded) if path.endswith(name)), None)
            if copy and not any(path.endswith(name) for path in inside):
                raise CannotRun(
                    f"the repro imports {copy}, and not each commit's own {name[1:]}",
                    "Take that folder off its import path, or name it relative to the repro.",
                )

    def notes(self, arms: Sequence[Arm]) -> Sequence[str]:
        failures = [attempt for arm in arms for attempt in arm.tally.examples.values()]
        frames = [f for attempt in failures if attempt.crash for f in attempt.crash.python_stack]
        return self._checkout_repro.notes([frame.file for frame in frames if frame.file])

    def _checkout(self, candidate: Candidate) -> Path:
        return self._folder / candidate.id[:16] / (self._repository.root.name or "root")

    def _path(self, ancestor: str, descendant: str) -> tuple[Candidate, ...]:
        commits = self._repository.path(ancestor, descendant)
        self._commits |= {commit.id: commit for commit in commits}
        return tuple(
            Candidate(commit.id, commit.id[:10], printable(commit.subject), len(commit.parents) > 1)
            for commit in commits
        )


def _refuse_shared_installs(build: str) -> None:
    """Refuse a build that would install every commit into one environment.

    Several commits are kept built at once, so the last install would stand in for them all.
    """
    for install in _INSTALLS.findall(build):
        if "activate" not in build and not _INSTALLS_ELSEWHERE.search(install):
            raise BadInput(
                f"--build {shlex.quote(build)} would install every commit into one environment",
                "Build in place, or list the project in the repro's `packages`, as in"
                " `packages: [.]`: each commit then gets an environment of its own.",
            )
