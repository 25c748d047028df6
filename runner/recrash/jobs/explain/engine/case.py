"""One program, or one of its tests, and the failure that is being followed in it."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

from recrash.factors import Factor
from recrash.jobs.explain.engine.experiment import Experiment
from recrash.jobs.explain.engine.findings import Finding, Standing
from recrash.jobs.explain.engine.orders import SeenSuite
from recrash.jobs.explain.engine.survey import Survey
from recrash.jobs.explain.engine.treatment import Settings, Treatment
from recrash.jobs.explain.engine.trial import Question, Trial, count
from recrash.model.attempt import Attempt
from recrash.model.bug import Bug
from recrash.model.crash import Crash, Kind
from recrash.model.explanation import NotTried, Patch, RefusedPatch, Suspect
from recrash.model.patterns import regex
from recrash.model.repro import FactorSetting
from recrash.parse.devices import is_device_fault, is_unlocated
from recrash.signature import is_same_bug
from recrash.stats.shift import Sample, p_higher, p_lower

_HOOK_REFUSAL = regex(r"could not install the hook (\w+): (?:LookupError\('(.*)'\))?")
_FORKS_DIFFER = 0.005  # the p-value at which forks are taken to be unlike fresh attempts


class Case:
    """What is known about one failure. Strategies read it, and add their findings to it."""

    def __init__(
        self,
        experiment: Experiment,
        base: Treatment,
        report: Crash | None = None,
        least_attempts: int | None = None,
    ) -> None:
        self.experiment, self.base = experiment, base
        self.report = report  # of a pasted log, which chooses the failure
        self.least_attempts = least_attempts  # for the baseline and the recipe
        self.survey = Survey()
        self.open_factors: dict[str, Factor] = {}  # those that may be tried
        self.first_guesses: list[Settings] = []  # that it has failed with elsewhere
        self.news = 0  # a strategy adds to it when it has learned what others should know
        self.suite: SeenSuite | None = None
        self.first_trials: list[Trial] = []
        self.trials: list[Trial] = []  # those whose treatments are only settings
        self.followed: frozenset[str] = frozenset()  # the ids of the failure, once it is known
        self.examples: dict[str, Attempt] = {}  # by id
        self.samples: list[Trial] = []  # failures whose seeds are worth trying
        self.known_elsewhere: list[str] = []  # from earlier runs, or from the whole suite
        self.stored_failures: Counter[str] = Counter()  # in earlier runs of the same program
        self.stored_attempts = self.resumed_attempts = 0
        self.findings: dict[tuple[str, str | None], Finding] = {}  # by factor and kind
        self.blamed: dict[str, Settings] = {}  # for other failures, what brings them on
        self.not_tried: list[NotTried] = []
        self.doubtful: set[str] = set()  # factors that looked like causes
        self.dead_ends: set[object] = set()  # treatments, lines and inquiries that are done with
        self.notes: list[str] = []
        self.beyond_its_margin: str | None = None  # in words, a stress that was too harsh to count
        self.patch: Patch | None = None
        self.diff = b""  # the patch's, with the file's own bytes and secrets
        self.patch_seconds = 0.0
        self.refused_patches: list[RefusedPatch] = []
        self.suspect: Suspect | None = None
        self.is_out_of_time = False
        self.is_presumed_sound = False  # it is searched because it has changed, and not as flaky
        self.is_only_failed_by_recrash = False  # in a way of repeating it that pytest does not have
        self._disowned: set[tuple[str, str]] = set()  # a factor, and a failure of its hook's
        # By failure, and whether its treatment was plain.
        self._times_seen: Counter[tuple[str, bool]] = Counter()
        self._unchanged: list[Trial] = []
        self._first_of: dict[Treatment, Trial] = {}
        self._pool: Counter[tuple[str | None, bool]] = Counter()  # by failure, and whether warm
        experiment.listeners.append(self._add)

    @property
    def baseline(self) -> list[Trial]:
        """The fresh trials with nothing changed."""
        traced = [t for t in self.first_trials if t.treatment.watch and t.result is not None]
        return [*traced, *self._unchanged]

    @property
    def crash(self) -> Crash | None:
        """An example of the failure that is being followed."""
        return self.crash_among(self.followed) or self.report

    @property
    def is_known(self) -> bool:
        """Whether there is a failure to follow. Otherwise any that can be brought on will do."""
        return self.crash is not None

    @property
    def is_about_results(self) -> bool:
        """Whether the followed failure is that results differ with nothing changed."""
        return bool(
            self.crash and self.crash.kind is Kind.RESULT and self.tally(self.base).failures
        )

    @property
    def standing(self) -> Standing:
        """The standing of the best finding so far."""
        return max((each.worth for each in self.findings.values()), default=Standing.ASIDE)

    def crash_among(self, ids: Collection[str]) -> Crash | None:
        """Return the most telling of these failures: one that is followed, with a true stack."""
        ordered = sorted(ids, key=lambda id: (id not in self.followed, id))
        crashes = [crash for id in ordered if (crash := self.examples[id].crash)]
        return min(crashes, key=is_unlocated, default=None)

    def guess(self, factor: Factor, setting: FactorSetting) -> Treatment:
        return self.base.setting(factor, setting)

    def changes(self, treatment: Treatment) -> Settings:
        """Return the treatment's settings, without those of the case's base treatment."""
        return Treatment(treatment.pairs - self.base.pairs).settings

    def shows(self, symptoms: Collection[str]) -> Question:
        """Return a question that asks whether a trial failed in one of these ways.

        A trial with another failure gives no answer, because that may have hidden these.
        """

        def question(trial: Trial) -> bool | None:
            if self.is_disowned(trial):
                return None
            has_passed = trial.passed or trial.result is not None
            return True if trial.failure in symptoms else False if has_passed else None

        return question

    def lacks(self, symptoms: Collection[str]) -> Question:
        """Return the opposite question to `shows`."""
        shows = self.shows(symptoms)
        return lambda trial: None if (answer := shows(trial)) is None else not answer

    def tally(self, treatment: Treatment, symptoms: Collection[str] | None = None) -> Sample:
        """Count a treatment's trials with these failures, or else with the followed one."""
        trials = self.baseline if treatment == self.base else self.experiment.trials_of(treatment)
        return count(trials, self.shows(self.followed if symptoms is None else symptoms))

    def rate(self, trials: Iterable[Trial], symptoms: Collection[str]) -> Sample:
        """Count these failures as `recrash run` would: among all the attempts that were made."""
        return count(trials, lambda trial: None if trial.error else trial.failure in symptoms)

    def usual(self, symptoms: Collection[str], without: Treatment | None = None) -> Sample:
        """Count how often these failures come when nothing provokes them.

        Most guesses change nothing, so the first trial of each is counted, except that of
        `without`.
        """
        failures, attempts = self._pooled(symptoms, (False, True)[: 1 + self.experiment.may_fork])
        own = count(filter(None, [self._first_of.get(without or self.base)]), self.shows(symptoms))
        stored = sum(self.stored_failures[id] for id in symptoms)
        return Sample(
            max(0, failures - own.failures) + stored,
            max(0, attempts - own.attempts) + self.stored_attempts,
        )

    def comes_by_itself(self, id: str) -> bool:
        """Tell whether this failure is known from the log, an earlier run or the baseline."""
        is_reported = bool(self.report) and id in self.followed
        return (
            is_reported or id in self.known_elsewhere or bool(self.tally(self.base, [id]).failures)
        )

    def is_hinted(self, factor: Factor) -> bool:
        """Tell whether the words of the followed failure match the factor's `hints`."""
        crash = self.crash
        return bool(crash and factor.hints and re.search(factor.hints, _words_of(crash), re.I))

    def can_try(self, settings: Settings) -> bool:
        unusable = {(item.factor, item.setting) for item in self.not_tried}
        return not any({(name, s), (name, None)} & unusable for name, s in settings.items())

    def disown(self, factor: Factor, ids: Iterable[str]) -> None:
        """Stop counting the attempts that fail in these ways under this factor."""
        self._disowned.update((factor.name, id) for id in ids)

    def is_disowned(self, trial: Trial) -> bool:
        pairs = trial.treatment.pairs if self._disowned else ()
        return any((name, trial.failure) in self._disowned for name, _ in pairs)

    def note(self, text: str) -> None:
        self.notes += [text] * (text not in self.notes)

    def add_finding(self, finding: Finding) -> None:
        """Add a finding, in the place of any with the same key."""
        self.findings[finding.key] = finding

    def withdraw(self, finding: Finding) -> None:
        del self.findings[finding.key]

    def recall(self, failures: Iterable[Attempt]) -> None:
        """Add failures that this program had elsewhere. Give the most telling first."""
        for attempt in failures:
            trial = Trial(self.base, attempt)
            if trial.failure:
                self.known_elsewhere.append(trial.failure)
                self._record_failure(trial)
        self.choose_failure()

    def forget(self, ids: Collection[str]) -> None:
        """Drop these failures, and every trial that ran beside another."""
        trials = [trial for trial in self.trials if not trial.attempt.overlapped]
        if not self.stored_failures.keys().isdisjoint(ids):
            self.stored_failures, self.stored_attempts = Counter(), 0
        self.known_elsewhere = [id for id in self.known_elsewhere if id not in ids]
        self.samples = [trial for trial in self.samples if trial.failure not in ids]
        self.trials, self._unchanged, self._first_of, self._pool = [], [], {}, Counter()
        self.followed = self.followed if self.report else frozenset()
        for trial in trials:
            self._add(trial)
        self.choose_failure()

    def holds(self, treatment: Treatment) -> bool:
        """Tell whether a treatment is this case's, and not another test's or the suite's."""
        base = self.base
        return treatment.test == base.test and (bool(base.test) or treatment.order == base.order)

    def adopt(self, trial: Trial) -> Trial:
        """Count a trial that was made before this case was opened."""
        self._add(trial)
        return trial

    def resume(self, treatment: Treatment, attempt: Attempt) -> None:
        """Count an attempt that an earlier run made."""
        self.resumed_attempts += 1
        self.experiment.add(treatment, attempt, is_seeded=not treatment.is_plain)

    def _add(self, trial: Trial) -> None:
        treatment = trial.treatment
        if not self.holds(treatment):
            return
        if trial.failure:
            self.examples.setdefault(trial.failure, trial.attempt)
        if not treatment.is_only_settings:
            return
        self.trials.append(trial)
        self._unchanged += [trial] * (treatment == self.base)
        is_first = treatment == self.base or self._first_of.setdefault(treatment, trial) is trial
        if trial.error:
            self._note_unusable(trial, trial.error)
        elif is_first:
            self._pool[trial.failure, trial.attempt.warm] += 1
        if trial.failure:
            self._record_failure(trial)
        if trial.failure and treatment == self.base:
            self.choose_failure()
        if is_first and trial.attempt.warm:
            self._check_forks(trial)

    def _record_failure(self, trial: Trial) -> None:
        id, crash = trial.failure or "", trial.attempt.crash
        self.examples.setdefault(id, trial.attempt)
        is_new = not (self._times_seen[id, True] or self._times_seen[id, False])
        self._times_seen[id, trial.treatment.is_plain] += 1
        # The 1st, 2nd, 4th and so on are kept as samples.
        if self._times_seen[id, trial.treatment.is_plain].bit_count() == 1:
            self.samples.append(trial)
        if self.report and crash and is_new:
            reported = Bug(report=self.report, takes_lookalikes=True)
            is_like = is_same_bug(reported, crash, id, self.experiment.signer)
            self.followed |= {id} if is_like else set()
        self._follow_late_device_faults()

    def _follow_late_device_faults(self) -> None:
        """Follow a GPU's fault together with the errors that it gives at whichever call is next."""
        crashes = {id: each.crash for id, each in self.examples.items() if each.crash}
        faults = [id for id, crash in crashes.items() if is_device_fault(crash)]
        if self.followed.intersection(faults):
            late = {id for id in faults if is_unlocated(crashes[id])}
            located = self.followed - late or [id for id in faults if id not in late][:1]
            self.followed = frozenset((*late, *located))

    def choose_failure(self) -> None:
        """Choose the failure to follow: the commonest of those that come with nothing changed.

        The choice stands once that failure has been seen here, or if a log or a finding has settled
        it.
        """
        seen = Counter(trial.failure for trial in self.baseline if trial.failure)
        seen += self.stored_failures
        if not (self.report or self.followed & seen.keys() or self.standing):
            ids = [id for id, _ in seen.most_common()] or self.known_elsewhere
            self.followed = frozenset(ids[:1])
            self._follow_late_device_faults()
        crash = self.crash
        self.experiment.may_skip_exit = not (crash and crash.may_be_at_exit)

    def _pooled(self, symptoms: Collection[str], warm: Iterable[bool]) -> Sample:
        failures = sum(self._pool[id, each] for each in warm for id in symptoms)
        return Sample(failures, failures + sum(self._pool[None, each] for each in warm))

    def _check_forks(self, latest: Trial) -> None:
        """Stop forking if guesses in forks fail at another rate than fresh attempts do."""
        for symptoms in filter(all, ([latest.failure or ""], self.followed or [""])):
            forks, fresh = self._pooled(symptoms, [True]), self.tally(self.base, symptoms)
            is_higher = forks.share > 0.9 and p_higher(forks, fresh) < _FORKS_DIFFER
            if is_higher or (not forks.failures and p_lower(forks, fresh) < _FORKS_DIFFER):
                self.experiment.may_fork = False
                self.note(
                    "Forks did not fail as fresh attempts do, so all guesses were made fresh."
                )

    def _note_unusable(self, trial: Trial, error: str) -> None:
        changes, refusal = self.changes(trial.treatment), _HOOK_REFUSAL.search(error)
        names = [refusal[1]] if refusal and refusal[1] in changes else list(changes)
        factors = [factor for factor in trial.treatment.factors if factor.name in names]
        if len(factors) == 1 and not factors[0].takes_sites and self.can_try(changes):
            setting = None if factors[0].draw else changes[names[0]]
            reason = (refusal and refusal[2]) or error.partition("\n")[0]
            self.not_tried.append(NotTried(names[0], setting, reason))


def _words_of(crash: Crash) -> str:
    """Return a crash's type, message and innermost frames, as text to match hints in.

    The outer frames are left out, because a crash passes through much unrelated code.
    """
    frames = [f"{frame.file} {frame.function}" for frame in crash.python_stack[:4]]
    frames += [f"{frame.module} {frame.function}" for frame in crash.native_stack[:8]]
    related = [_words_of(other) for other in (crash.cause, crash.context) if other]
    own = (crash.type, crash.signal, crash.message, *crash.notes)
    return "\n".join([*filter(None, own), *frames, *related])
