"""Measures repros, and compares each with its history."""

from dataclasses import replace

from recrash.campaign import Arm, Campaign, Order, Rule, rules
from recrash.campaign.leftovers import check_leftovers
from recrash.campaign.standard_input import StandardInput
from recrash.campaign.teardown import TeardownSampling
from recrash.envs import Unsuited, skip_reason
from recrash.jobs.measure.remarks import remarks_on
from recrash.model.config import Config
from recrash.model.errors import CannotRun
from recrash.model.notification_urls import can_notify
from recrash.model.repro import Repro, Verdict
from recrash.model.stored import Change, Comparison, Request, Role, Series, Stopping
from recrash.stats.intervals import attempts_to_rule_out
from recrash.store import Reader
from recrash.triage.past import Past

_MOST_CONFIRMATIONS = 30
_LATE_INPUT = (
    "input arrived on a pipe after the attempts had begun without it."
    " Save it to a file, and redirect that"
)


def stopping_plan(repro: Repro, request: Request) -> tuple[Stopping, int | None]:
    """Return the rule by which a repro's attempts stop, and their number if known beforehand."""
    if request.rule_out:
        return Stopping.RULE_OUT, attempts_to_rule_out(request.rule_out)
    if request.until_fail or not repro.attempts:
        return Stopping.ADAPTIVE, None
    return Stopping.FIXED, repro.attempts


class Measurement:
    """One run's attempts at its repros, and what is stored about them afterwards."""

    def __init__(self, campaign: Campaign, request: Request, config: Config) -> None:
        self.campaign = campaign
        self.reader, self.recorder = campaign.reader, campaign.recorder
        self.request = request
        self.config = config
        everything = self.reader.series_of_run(self.recorder.run)
        self.series = [series.id for series in everything if series.role == Role.MEASUREMENT]
        shared = request.until_fail or config.budget
        self.order = Order.LEAST_SETTLED if shared else Order.IN_TURN
        self.arms: list[Arm] | None = None
        self.announces = (request.fail_on or config.fail_on) == "change" or can_notify(
            config.notify
        )

    def run(self, repros: list[Repro], stdin: StandardInput) -> bool:
        """Make the attempts and store what they show. Return False if Ctrl-C cut them short."""
        try:
            self.campaign.retry_without_overlap(lambda: self._make(repros), together=False)
            is_whole = True
        except KeyboardInterrupt:
            is_whole = False
        if stdin.arrived_late():
            for arm in self.arms or ():
                self._give_up(arm.series, _LATE_INPUT)
        self._conclude()
        if is_whole:
            self._list_vanished()
        return is_whole

    def _make(self, repros: list[Repro]) -> None:
        """Make the attempts. A second call goes on from the attempts that still count."""
        if self.arms is None:
            self.arms = list(filter(None, map(self._arm, repros, self.series)))
        arms = self.arms
        self.campaign.progress.say("making attempts")
        self.campaign.sample(
            {arm: self._rule(arm.repro) for arm in arms},
            order=self.order,
            cancel_surplus=self.request.until_fail,
        )
        for arm in arms:
            if not arm.tally.attempts and not arm.broken:
                self._give_up(arm.series, "the budget ended before an attempt had finished")
        sound = [arm for arm in arms if arm.tally.attempts and not arm.broken]
        request = self.request
        if not (request.options.attempts or request.until_fail or request.rule_out):
            self._settle_suspicions(sound)
        for arm in sound:
            # A repro that reached a server gets no more attempts than were asked for.
            if not arm.servers.reached:
                self._confirm_fresh(arm)
            if self.campaign.time_left:
                check_leftovers(self.campaign, arm, self.config.sampling.time_per_repro)

    def _conclude(self) -> None:
        """Store each repro's remarks, and its comparison with earlier runs."""
        for arm in self.arms or ():
            if arm.broken and arm.tally.was_skipped and not arm.stopped:
                if not arm.tally.attempts:
                    self.recorder.mark(arm.series, Verdict.SKIPPED, arm.tally.last_error or "")
            elif arm.broken:
                self._give_up(arm.series, arm.tally.last_error or "its attempts could not be made")
            for remark in remarks_on(arm, self.campaign):
                self.recorder.remark(arm.series, remark)
            if any(step.runs_tests for step in arm.repro.steps) and not arm.repro.test:
                self.recorder.add_up_tests(arm.series)
        every = [self.reader.series(series) for series in self.series]
        results = {arm.series: self.campaign.results.counts(arm) for arm in self.arms or ()}
        following = {arm.series for arm in self.arms or () if arm.servers.state_change}
        hide = self.campaign.redactor.hide_values
        self.recorder.set_comparisons(
            {
                s.id: replace(
                    self._past(s).compare(s, len(every)),
                    results=hide(results.get(s.id, ())),
                    follows_server=s.id in following,
                )
                for s in every
            }
        )

    def _past(self, series: Series) -> Past:
        return Past(self.reader, series, self.announces)

    def _list_vanished(self) -> None:
        """Store the repros that the same job ran last time and does not find this time."""
        now = self.reader.series_of_run(self.recorder.run)
        present = {(series.name, series.variant) for series in now}
        for series in self.reader.last_announced(self.recorder.run) if self.announces else ():
            was_there = series.comparison and series.comparison.change != Change.VANISHED
            if was_there and (series.name, series.variant) not in present:
                gone = self.recorder.add_series(
                    Role.MEASUREMENT, self.reader.context(series.id).repro
                )
                reason = f"it was among the repros of run {series.run}, and no longer is"
                self.recorder.mark(gone, Verdict.SKIPPED, reason)
                self.recorder.set_comparisons({gone: Comparison(Change.VANISHED)})

    def _arm(self, repro: Repro, series: int) -> Arm | None:
        """Prepare a repro's attempts, or store why it cannot run and return None."""
        # What this machine lacks is no reason to skip a repro that runs on a cluster.
        if not self.request.options.scheduler and (reason := skip_reason(repro)):
            self.recorder.mark(series, Verdict.SKIPPED, reason)
            return None
        # Forks share their parent's hash seed and addresses, so they are not independent trials.
        warm = self.campaign.warm and not self.request.rule_out
        try:
            arm = self.campaign.arm(repro, warm=warm, role=Role.MEASUREMENT, series=series)
        except Unsuited as unsuited:
            self.recorder.mark(series, Verdict.SKIPPED, str(unsuited))
            return None
        except CannotRun as error:
            self._give_up(series, str(error))
            return None
        if repro.result and self.reader.series(series).attempts:
            # The stored attempts lack their results' numbers, so new ones cannot be compared.
            self.recorder.move_attempts(series, self.campaign.control(arm, arm.asks).series)
        _restore(arm, self.reader)
        if warm:
            is_awaited = self.request.until_fail or repro.expect.verdict is not Verdict.PASSED
            past = self._past(self.reader.series(series))
            arm.teardown = TeardownSampling(is_awaited, past.has_failed_at_exit())
        return arm

    def _give_up(self, series: int, reason: str) -> None:
        self.recorder.mark(series, Verdict.ERROR, reason)

    def _rule(self, repro: Repro) -> Rule:
        _, planned = stopping_plan(repro, self.request)
        if self.request.until_fail:
            return rules.until_failure(planned or self.request.options.attempts or rules.UNLIMITED)
        if planned:
            return rules.exactly(planned)
        expect_flaky = repro.expect.verdict in (Verdict.FLAKY, None)
        return rules.adaptive(self.config.sampling, self.campaign.jobs, expect_flaky)

    def _settle_suspicions(self, arms: list[Arm]) -> None:
        """Make more attempts at the repros whose rate may have changed."""
        sampling, more = self.config.sampling, {}
        for arm in arms:
            series = self.reader.series(arm.series)
            past = self._past(series)
            if past.has_baseline(series):
                # The data decided the number of attempts, even if no more are made.
                self.recorder.mark_adaptive(arm.series)
            if past.is_suspect(series):
                allowed = arm.tally.seconds + sampling.time_per_repro * self.campaign.jobs
                more[arm] = rules.within(allowed, rules.exactly(sampling.on_suspicion))
        if more:
            self.campaign.progress.say("making more attempts where a change is suspected")
            self.campaign.sample(more, order=self.order)

    def _confirm_fresh(self, arm: Arm) -> None:
        """Look in fresh interpreters for the failures that only forks have shown."""
        series = self.reader.series(arm.series)
        if not series.warm or not series.failures or not self.campaign.time_left:
            return
        past = self._past(series)
        new = {s: count for s, count in series.by_signature.items() if not past.seen_fresh(s)}
        if not new:
            return
        rarest = min(new.values()) / (series.attempts + 1)
        limit = min(_MOST_CONFIRMATIONS, max(3, attempts_to_rule_out(rarest)))
        self.campaign.progress.say(f"confirming {arm.repro.label} in a fresh interpreter")
        try:
            fresh = self.campaign.arm(arm.repro, warm=False, role=Role.CONFIRMATION)
        except CannotRun:
            return  # the result says that no fresh attempt showed it
        self.campaign.sample(
            {fresh: lambda tally: 0 if new.keys() <= tally.by_signature.keys() else limit},
            cancel_surplus=True,
        )


def _restore(arm: Arm, reader: Reader) -> None:
    """Give an arm the attempts that its series holds already, as when a run is resumed."""
    arm.restore(reader.series(arm.series))
    numbers = reader.attempt_numbers(arm.series)
    arm.highest_started = arm.highest_finished = max(numbers, default=0)
    arm.cut_short = set(range(1, arm.highest_started)) - numbers
