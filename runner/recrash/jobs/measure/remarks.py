"""Remarks that tell the reader of a measurement how its attempts were made."""

import contextlib
import os
from collections.abc import Iterator

from recrash.campaign import Arm, Campaign
from recrash.envs import releases
from recrash.envs.interpreters import package_key, release_of
from recrash.factors import allows_warm
from recrash.factors.pinned import pinned_variables
from recrash.model.errors import RecrashError
from recrash.model.servers import named_servers
from recrash.model.text import counted, duration_text, size_text
from recrash.system import system
from recrash.triage.notes import discarded_writes
from recrash.workspace.paths import is_within

_WORTH_SAVING = 2.0  # seconds


def remarks_on(arm: Arm, campaign: Campaign) -> Iterator[str]:
    if wrapper := campaign.wrappers.notes.get(arm.prepared.id):
        yield campaign.redactor.hide(wrapper)
    if campaign.stdin:
        yield f"each attempt got the {size_text(len(campaign.stdin))} of standard input"
    if campaign.warm and not arm.warm:
        yield "a rate is ruled out only in fresh interpreters, so --warm was not used"
    if arm.tally.attempts and not arm.tally.failures and (held := _held_still(arm, campaign)):
        yield f"the bound holds only with {'; '.join(held)}"
    yield from _about_teardown(arm) if arm.warm else _about_startup(arm, campaign)
    yield from _about_latest(arm)
    yield from map(campaign.redactor.hide, _about_servers(arm, campaign))
    if arm.discarded and not arm.servers.reached:
        yield discarded_writes(arm.discarded, arm.repro.cwd or os.getcwd())
    if arm.overlap and arm.overlap.unsettled:
        lone = counted(arm.overlap.split.unexposed, "lone attempt")
        for signature in map(campaign.reader.signature, arm.overlap.unsettled):
            yield (
                f"{signature.title} has been seen only while attempts overlapped, and {lone}"
                " cannot tell whether it needs that"
            )


def _held_still(arm: Arm, campaign: Campaign) -> list[str]:
    """Return what could not vary between these attempts, but does in a program's usual runs."""
    held = pinned_variables({**(os.environ if campaign.is_local else {}), **arm.repro.env})
    if arm.warm and campaign.reader.series(arm.series).warm:
        held.append("the few hash seeds and address layouts of its warm parents")
    return held


def _about_teardown(arm: Arm) -> Iterator[str]:
    if arm.teardown and arm.teardown.set_aside:
        forks = counted(arm.teardown.set_aside, "earlier fork")
        yield f"it can fail at exit, so {forks} that skipped the libraries' teardown did not count"
    elif arm.teardown and arm.teardown.skipped:
        whole = max(0, arm.tally.attempts - len(arm.teardown.skipped))
        yield f"a failure in the teardown of its libraries was looked for in {whole} of the forks"


def _about_startup(arm: Arm, campaign: Campaign) -> Iterator[str]:
    """Yield how much `--warm` would save, if that is over half of the time and worth a flag."""
    tally = arm.tally
    if campaign.warm or not tally.attempts or system() != "linux":
        return
    startup, each = tally.startup_seconds / tally.attempts, tally.seconds / tally.attempts
    jobs = campaign.jobs_for(arm.repro)
    saving = startup * (tally.attempts / jobs - 1)  # each job slot starts a parent
    if startup > each / 2 and saving > _WORTH_SAVING and allows_warm(arm.repro.factors):
        work = "starting pytest" if arm.repro.steps[0].runs_pytest else "imports"
        yield (
            f"{duration_text(startup)} of each attempt's {duration_text(each)} went on {work},"
            f" so --warm would have saved about {duration_text(saving)}"
        )


def _about_latest(arm: Arm) -> Iterator[str]:
    environment = arm.prepared.environment
    for name in (axis for axis, value in arm.repro.cell if value == "latest"):
        if version := environment.packages.get(package_key(name)):
            newer = _newer_release_clause(name, version, environment.version or "")
            yield f"`latest` was {name} {version}{newer}"


def _about_servers(arm: Arm, campaign: Campaign) -> Iterator[str]:
    use = arm.servers
    if use.reached:
        turns = ", one at a time" * campaign.servers.takes_turns(arm.repro)
        servers = named_servers(use.reached, with_counts=True)
        yield f"{counted(use.attempts, 'attempt')} reached {servers}{turns}"
    for folder, host in use.kept_in.items():
        where = _relative_if_inside_cwd(folder) if campaign.is_local else f"{folder} on {host}"
        yield f"what they wrote is kept in {where}"
    if change := use.state_change:
        files = ", or of the files that they wrote" * bool(arm.discarded)
        yield (
            f"the failure follows the state of the server{files}, and is no flake:"
            f" {counted(change[0], 'attempt')} passed, and then {change[1]} in a row failed alike"
        )


def _relative_if_inside_cwd(path: str) -> str:
    return os.path.relpath(path) if is_within(path, os.getcwd()) else path


def _newer_release_clause(package: str, version: str, python: str) -> str:
    """Return a clause about the newest release, if it was skipped for needing a later Python."""
    with contextlib.suppress(RecrashError):
        newest = [each for each in releases(package) if each.is_current][-1:]
        for release in newest:
            lowest = next(iter(release.pythons), "")
            if release.version != version and release_of(lowest) > release_of(python):
                return f"; {release.version} needs Python {lowest} or later"
    return ""
