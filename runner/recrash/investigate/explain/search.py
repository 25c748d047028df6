"""The course of an investigation: screen many settings at once, narrow down, confirm."""

import contextlib
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from recrash.factors import BY_NAME, OVERLAP, Factor, allows_warm, surroundings_for
from recrash.investigate.explain import leads
from recrash.investigate.explain.confirm import ALONE, CauseTester, Comparer, Finding
from recrash.investigate.explain.findings import Findings
from recrash.investigate.explain.mixer import Mixer
from recrash.investigate.explain.observations import (
    Entry,
    Key,
    Observations,
    Question,
    Settings,
    estimate,
    key,
    share,
    without,
)
from recrash.investigate.explain.symptoms import learn_symptoms
from recrash.investigate.explain.unusable import UnusableSettings
from recrash.model.errors import OutOfTime
from recrash.model.repro import FactorSetting

_BASELINE = 10
_QUIET_BASELINE = 40  # while none fails and they are cheap: a rare flake outranks a provoked one
_RECIPE_ATTEMPTS = 20
_ROUND = 8
_MORE_IF_WARM = 4
_MOST_ROUNDS = 40
_ROUNDS_IF_ALL_FAIL = 12
_ROUNDS_FOR_OTHER_CAUSES = 2
_IMPATIENT_ROUNDS = 7  # in which only cheap leads are followed
_COSTLY_ROUNDS = (3, 6)  # given over to the costly factors, one at a time
_LAST_ROUND_AT = 0.85  # of the budget: a later lead could not be confirmed
_LEANS = 0.004  # about 70 settings are looked at after every round


class Search:
    """The search for a failure's causes.

    `attempts` fixes the number for the baseline and for the recipe's rate.
    """

    def __init__(self, observed: Observations, mixer: Mixer, attempts: int | None = None) -> None:
        self.observed = observed
        self.mixer = mixer
        self.findings = Findings(observed)
        self.unusable = UnusableSettings(observed, mixer)
        self.doubtful: Counter[str] = Counter()  # factors that looked like causes, and how often
        self._sampler = observed.sampler
        self.comparer = Comparer()
        self._tester = CauseTester(observed, mixer, self.comparer)
        self._attempts = attempts
        self._warm = self._is_slow = False
        self._screened: dict[Key, list[Entry]] = defaultdict(list)  # by what all the mixes held
        self._values_tried: dict[str, set[FactorSetting | None]] = defaultdict(set)
        self._rounds = 0

    def run(
        self,
        warm: bool = False,
        is_slow: bool = False,
        try_lines: Callable[[bool], None] = lambda _: None,
        after_round: Callable[[float], None] = lambda _: None,
    ) -> None:
        """The callbacks may add causes that depend on which lines the program runs.

        `try_lines` is told whether it is the last time, and `after_round` the round's share of the
        budget.
        """
        self._warm, self._is_slow = warm, is_slow
        with contextlib.suppress(OutOfTime):
            self.measure_baseline(is_slow)
            self._try_the_obvious()
            try_lines(False)
            self._try_hinted(vague=True)
            while not self.is_solved() and self._has_hope():
                recipe = self.findings.recipe()
                on_top = self._rounds % 2 and not self._is_fragile()
                before = self._sampler.spent
                self._screen(recipe if recipe and on_top else {})
                after_round(self._sampler.spent - before)
            try_lines(True)
            for _ in range(0 if is_slow else _ROUNDS_FOR_OTHER_CAUSES):
                if self.is_solved() and self._sampler.spent < 0.4 and not self._is_fragile():
                    self._screen(self.findings.calm(), keep=True)
            self.measure_recipe()

    @property
    def knows_the_failure(self) -> bool:
        """Otherwise any that a setting brings on will do."""
        observed = self.observed
        return bool(
            observed.natural_failures() or observed.follows_a_log or self.findings.by_factor
        )

    def is_solved(self) -> bool:
        return bool(self.findings.by_factor) and self.findings.fails_on_demand(
            self.findings.recipe()
        )

    def _is_fragile(self) -> bool:
        """Beside a fragile value, anything at all would seem to be a cause."""
        return any(finding.factor.fragile for finding in self.findings.by_factor.values())

    def _has_hope(self) -> bool:
        if self._is_slow and self.findings.by_factor:
            return False  # a better recipe is not worth the minutes
        all_fail = not any(entry.passed for entry in self.observed.baseline)
        most = _ROUNDS_IF_ALL_FAIL if all_fail else _MOST_ROUNDS
        return self._rounds < most and self._sampler.spent < _LAST_ROUND_AT

    def measure_baseline(self, is_slow: bool) -> None:
        observed, self._is_slow = self.observed, is_slow
        self._sampler.say("measuring the baseline")
        # A log's hints are worth more than a long wait for a failure that has not come by itself.
        wanted = self._attempts or (
            _BASELINE // 2 if self.mixer.hinted or self._is_slow else _BASELINE
        )
        observed.attempt([{}] * (wanted - len(observed.baseline)), fresh=True)
        while (
            not (self._attempts or self.mixer.hinted or self._is_slow)
            and self._sampler.spent < 0.06
        ):
            failed = observed.stored.counted or not all(e.passed for e in observed.baseline)
            if len(observed.baseline) >= _QUIET_BASELINE or failed:
                break
            observed.attempt([{}] * _BASELINE, fresh=True)
        self._choose_failure()

    def _choose_failure(self) -> None:
        observed, before = self.observed, set(self.observed.followed)
        if not self.findings.by_factor:
            observed.choose_failure()
        if observed.followed != before:
            self.mixer.take_hints(observed.examples[min(observed.followed)][1])

    def _try_the_obvious(self) -> None:
        self._sampler.say("trying the likeliest factors")
        self._try_isolating()
        self._try_recorded_values()
        self._try_hinted(vague=False)

    def _try_hinted(self, vague: bool) -> None:
        if not (self.is_solved() or (self._is_slow and self.findings.by_factor)):
            hinted = [factor for factor in self.mixer.hinted if bool(factor.vaguer_than) is vague]
            self._try_singly(hinted, {}, most=1)

    def _try_isolating(self) -> None:
        """What attempts do to each other comes first, because it would confuse everything else."""
        if share(self.observed.tally({})) >= 0.25:
            for factor in self._open_factors():
                if factor.isolating and (self._sampler.jobs > 1 or not factor.is_overlap):
                    self._try_isolation(factor, factor.isolating)

    def _try_isolation(self, factor: Factor, apart: FactorSetting) -> None:
        if factor not in self._open_factors() or self.is_solved():
            return

        def always(failed: bool, setting: FactorSetting, times: int) -> bool:
            settings = {factor.name: setting}
            width = 1 if self._sampler.jobs <= 2 else min(times, self.observed.width(settings))
            made = (self.observed.attempt([settings] * width) for _ in range(0, times, width))
            return all(self.observed.failed(entry) is failed for batch in made for entry in batch)

        # Enough passes in a row to be a surprise. Where it is no cause, one soon fails.
        usual = min(0.7, estimate(self.observed.tally({})))
        if not always(False, apart, math.ceil(math.log(0.02) / math.log(1 - usual))):
            return
        for setting in self.mixer.listed(factor):
            if setting != apart and always(True, setting, 2):
                self._confirm({factor.name: setting}, provokes=True)
                return

    def _try_recorded_values(self) -> None:
        """A failed attempt's own value is a better guess than any that could be drawn."""
        failures = self.observed.natural_failures()
        for factor in self._open_factors():
            tried = self._values_tried[factor.name]
            if not factor.recorded or self.is_solved() or len(tried) > 1:
                continue
            for value in list({entry.drawn.get(factor.name) for entry in failures} - tried)[:1]:
                tried.add(value)
                if value is None:  # a command draws its own
                    options = self.mixer.options(factor, max(6, self._sampler.jobs))
                    self.try_each([{factor.name: drawn} for drawn in options], {})
                else:
                    self._pursue([{factor.name: value}], {}, provokes=True)

    def _try_singly(
        self, factors: Sequence[Factor], base: Settings, most: int, times: int = 1
    ) -> None:
        mixes = [
            {**base, factor.name: setting}
            for factor in factors
            if factor in self._open_factors()
            for setting in self.mixer.listed(factor)[:most]
        ]
        self.try_each(mixes * times, base)

    def try_each(self, mixes: Sequence[Settings], base: Settings) -> None:
        made = self.observed.attempt(mixes)
        self._screened[key(base)] += made
        self._follow(made, base, keep=True, both_ways=True)

    def _open_factors(self) -> list[Factor]:
        named = self.findings.by_factor
        unnamed = (factor for factor in self.mixer.factors if factor.name not in named)
        return [f for f in unnamed if not (f.vaguer_than in named and self.is_solved())]

    def _screen(self, base: Settings, keep: bool = False) -> None:
        """One round of mixes on top of `base`, which with `keep` is not narrowed away."""
        self._rounds += 1
        self._sampler.say(f"screening, round {self._rounds}")
        factors = self._open_factors()
        if self._rounds in _COSTLY_ROUNDS and not keep:
            self._try_isolating()
            late = self._rounds == _COSTLY_ROUNDS[-1]
            singles = [
                {f.name: f.harshest if late and f.harshest else f.tries[0]}
                for f in self._open_factors()
                if f.costly
            ]
            self.try_each(singles * 2, {})
            return
        controls = [base] * (2 if base or not self._attempts else 0)
        size = self.observed.filled(_ROUND) if self._sampler.jobs > 2 else _ROUND
        size -= len(controls) if size >= _ROUND + len(controls) else 0
        if self._warm and self._rounds % 2:
            size *= _MORE_IF_WARM
            factors = [f for f in factors if _allows_warm(f, self.mixer)]
        costly = 0 if keep or self._rounds <= _IMPATIENT_ROUNDS else 2
        mixes = [{**self.mixer.mix(factors, n < costly), **base} for n in range(size)]
        made = self.observed.attempt([mix for mix in mixes if mix != base] + controls)
        self._screened[key(base)] += made
        if not self._follow(made, base, keep):
            self._follow_leaning(base)
        self._try_recorded_values()

    def _follow(
        self, made: Sequence[Entry], base: Settings, keep: bool, both_ways: bool = False
    ) -> bool:
        """Pursues the mixes that had the rarer outcome. True if that confirmed a cause."""
        observed = self.observed
        self.unusable.drop_unusable(made)
        self._choose_failure()
        usual = estimate(observed.tally(base))
        ways = [True] if usual < 0.45 else [False] if usual > 0.8 else [True, False]
        for provokes in ways if both_ways else [ways[(self._rounds - 1) // 2 % len(ways)]]:
            found = [e for e in made if observed.failed(e) is provokes and e.settings != base]
            mixes = list({key(entry.settings): entry.settings for entry in found}.values())
            if mixes and self._pursue(mixes, base, provokes, keep):
                return True
        self.unusable.drop_masking(made)
        return False

    def _pursue(
        self, mixes: Sequence[Settings], base: Settings, provokes: bool, keep: bool = False
    ) -> bool:
        observed = self.observed
        question = observed.failed if provokes else observed.passed
        screened = self._screened[key(base)]
        usual = leads.usual_rate(observed.tally(base, question), screened, question)
        patient = self._rounds > _IMPATIENT_ROUNDS
        if mix := leads.standing_out(observed, mixes, question, usual, patient):
            self._sampler.say("narrowing down")
            suspects = leads.by_suspicion(without(mix, *base) if keep else mix, screened, question)
            core = leads.narrowed(observed, mix, suspects, question, usual)
            core = self._by_itself(core or mix, question, usual) or core
            if core and self._confirm(core, provokes):
                return True
        observed.led_nowhere()
        return False

    def _by_itself(self, core: Settings, question: Question, usual: float) -> Settings | None:
        """A fragile value seems to need all that stood beside it. Another may need nothing."""
        fragile = [f for f in self.mixer.factors if f.fragile and f.name in core]
        if not fragile or len(core) == 1 or share(self.observed.tally(core, question)) < 0.85:
            return None
        for _ in range(3):
            singles = [{fragile[0].name: value} for value in self.mixer.options(fragile[0], 9)]
            found = [entry.settings for entry in self.observed.attempt(singles) if question(entry)]
            if single := leads.standing_out(self.observed, found, question, usual):
                return single
            if len(found) > 2:
                break  # its values do not decide
        return None

    def _follow_leaning(self, base: Settings) -> None:
        names = {factor.name for factor in self._open_factors()}
        leanings = [
            lean
            for lean in leads.leanings(self._screened[key(base)], self.observed.failed)
            if lean.factor in names and lean.p < _LEANS / 20 ** self.doubtful[lean.factor]
        ]
        if lean := min(leanings, key=lambda lean: lean.p, default=None):
            self._confirm({**base, lean.factor: lean.setting}, lean.to_failure)

    def _confirm(self, core: Settings, provokes: bool) -> bool:
        new = []
        for name in [name for name in core if name not in self.findings.by_factor]:
            factor = BY_NAME[name]
            if finding := self._tester.examine(factor, core[name], provokes, without(core, name)):
                self.findings.by_factor[name] = finding
                new.append(finding)
                continue
            self.doubtful[name] += 1
            if factor.own_control and self.doubtful[name] >= 2:
                self.mixer.drop(name)  # it is the setting up that disturbs, and will again
            core = without(core, name)
            new = [self._again_without(finding, name) for finding in new]
        for finding in new:
            self._try_rivals(finding)
        self.measure_recipe()
        self._improve_recipe(new)
        return bool(new)

    def _improve_recipe(self, new: Sequence[Finding]) -> None:
        findings = self.findings
        if new and not self.is_solved() and len(joint := findings.joint()) > 1:
            self.observed.attempt([joint] * 4)
            findings.offers.append(joint)
            self.measure_recipe()
        for finding in new:
            if not self.is_solved() and (finding.factor.fragile or not finding.factor.draw):
                findings.offers.append(self._tester.harsher(finding))
                self.measure_recipe()

    def _again_without(self, finding: Finding, name: str) -> Finding:
        """So that the recipe need not carry a setting that was not confirmed."""
        setting, beside = finding.provoking.setting, without(finding.beside, name)
        if setting is not None:
            finding = self._tester.examine(finding.factor, setting, True, beside) or finding
        self.findings.by_factor[finding.factor.name] = finding
        return finding

    def _try_rivals(self, finding: Finding) -> None:
        base = finding.beside
        if finding.factor.is_overlap and share(self.observed.tally(base)) > 0.4:
            base = finding.settings(finding.calming)  # or nothing could make it fail much more
        rivals = [BY_NAME[name] for name in finding.factor.rivals if name not in base]
        for rival in rivals:
            self._try_singly([rival], base, most=3, times=2)

    def measure_recipe(self) -> None:
        observed, findings = self.observed, self.findings
        while (recipe := findings.recipe()) is not None and key(recipe) not in findings.measured:
            self._sampler.say("measuring the recipe")
            times = self._attempts or _RECIPE_ATTEMPTS // (1 + self._is_slow)
            made = observed.attempt([recipe] * times, fresh=True)
            causes = findings.by_factor.values()
            if any(learn_symptoms(observed, finding, recipe) for finding in causes):
                findings.measured.clear()  # they were counted by fewer symptoms
                continue
            findings.measured[key(recipe)] = observed.rate_of(made)
            if recipe and findings.fails_on_demand(recipe):
                self._check_alone(recipe)

    def _check_alone(self, recipe: Settings) -> None:
        """A recipe that fails only while its attempts overlap would pass under -j 1."""
        overlapped = self._sampler.jobs > 1 and not surroundings_for(recipe).alone
        if not overlapped or OVERLAP not in self._open_factors():
            return
        for _ in range(3):
            if any(map(self.observed.failed, self.observed.attempt([{**recipe, **ALONE}]))):
                return
        if finding := self._tester.examine(OVERLAP, OVERLAP.tries[0], True, recipe):
            self.findings.by_factor[OVERLAP.name] = finding


def _allows_warm(factor: Factor, mixer: Mixer) -> bool:
    return allows_warm({factor.name: mixer.options(factor, 1)[0]})
