"""The check of whether a measured failure depends on files that earlier attempts left behind."""

from recrash.campaign.arm import Arm
from recrash.campaign.loop import Campaign
from recrash.campaign.rules import within
from recrash.model.attempt import Attempt
from recrash.model.job import Surroundings

_SIGNIFICANT = 0.05
_MOST_FRESH = 20
_MOST_TRIES = 4  # the second of two lone attempts has the first one's slot, except on a cluster


def check_leftovers(campaign: Campaign, arm: Arm, seconds: float) -> None:
    """Compare attempts on leftover files with fresh ones, and remark on a failure that needs them.

    `seconds` limits the attempts that are made in fresh views.
    """
    if not arm.discarded or "leftover_state" in arm.repro.factors:
        return
    if arm.servers.reached:  # a server gets no more attempts than were asked for
        return
    if not arm.leftovers.exposed and not arm.tally.failures:
        _try_on_leftovers(campaign, arm)
    _try_in_fresh_views(campaign, arm, seconds)


def _try_on_leftovers(campaign: Campaign, arm: Arm) -> None:
    """Make lone attempts until one runs on an earlier one's files, and count them if one fails.

    A program that writes files has not passed until it has run on what it wrote.
    """
    control = campaign.control(arm, Surroundings(alone=True))
    campaign.sample(
        {control: lambda tally: 0 if control.leftovers.exposed or tally.failures else _MOST_TRIES}
    )
    if control.tally.failures:
        campaign.merge(control, into=arm)


def _try_in_fresh_views(campaign: Campaign, arm: Arm, seconds: float) -> None:
    """Retry in fresh views the failures seen only on leftovers, and remark on the result."""
    split = arm.leftovers

    def unsettled() -> bool:
        return any(
            split.chance(s, split.unexposed + _MOST_FRESH) < _SIGNIFICANT <= split.chance(s)
            for s in split.only_exposed
        )

    def count(_: Arm, attempt: Attempt) -> None:
        if not attempt.reason:
            split.add(attempt, is_exposed=False)

    if unsettled():
        control = campaign.control(arm, Surroundings(fresh_view=True, alone=campaign.is_apart(arm)))
        rule = within(seconds, lambda _: _MOST_FRESH if unsettled() else 0)
        campaign.sample({control: rule}, on_attempt=count)
    for signature in split.only_exposed:
        # A failure on every exposed attempt is reported even if the attempts were too few to tell.
        if split.chance(signature) < _SIGNIFICANT or split.failures[signature] == split.exposed:
            campaign.recorder.remark(
                arm.series,
                f"{campaign.reader.signature(signature).title} follows leftovers: it failed"
                f" {split.failures[signature]}/{split.exposed} on the files that an earlier attempt"
                f" wrote, and 0/{split.unexposed} without. So its rate depends on -j and -n.",
            )
