"""Finds out whether one repro fails less often than another."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace

from recrash.campaign import Arm, Campaign, Order, exactly
from recrash.model.compared import Answer, Compared, Contestant, SignatureCount
from recrash.model.config import Config
from recrash.model.errors import CannotRun
from recrash.model.repro import Repro
from recrash.stats.contrast import Contrast, attempts_to_tell_apart
from recrash.stats.intervals import anytime_interval, exact_interval
from recrash.stats.shift import Sample, p_higher, p_lower

_ERROR_EACH_WAY = 0.025
_FIRST_BLOCK = 10
_RARE = 0.01


def compare_rates(
    campaign: Campaign,
    repros: Sequence[Repro],
    names: tuple[str, str],
    attempts: int | None,
    config: Config,
) -> Compared:
    """Attempt two repros, and say which fails less. After Ctrl-C, go by the attempts so far."""
    campaign.results.in_pairs = True
    seconds = None if attempts or config.budget else config.sampling.time_per_repro
    interrupted = False

    def compete() -> Compared:
        nonlocal interrupted
        a, b = map(campaign.arm, repros)
        comparison = RateComparison(campaign, a, b, attempts, config.sampling.max_attempts)
        try:
            comparison.run(seconds)
        except KeyboardInterrupt:
            interrupted = True
        warm = any(campaign.reader.series(arm.series).warm for arm in (a, b))
        return replace(comparison.result(names), warm=warm, interrupted=interrupted)

    return replace(campaign.retry_without_overlap(compete), notes=campaign.notes)


class RateComparison:
    """Attempts two repros in turn, to compare their rates.

    Given `attempts`, it makes that many of each. Otherwise it goes on until one repro is ahead, up
    to `most` attempts of each.
    """

    def __init__(self, campaign: Campaign, a: Arm, b: Arm, attempts: int | None, most: int) -> None:
        self._campaign = campaign
        self._arms = (a, b)
        self._fixed = attempts
        self._most = attempts or most
        self._better = self._worse = Contrast()

    def run(self, seconds: float | None = None) -> None:
        """Make blocks of attempts until the answer is known. No block begins after `seconds`."""
        made, until = 0, time.monotonic() + (seconds or math.inf)
        while made < self._most and time.monotonic() < until:
            if not self._fixed and self._sequential_answer() is not Answer.UNKNOWN:
                return
            made = min(self._most, made + max(_FIRST_BLOCK, self._campaign.jobs, made // 8))
            before = self._samples()
            rules = dict.fromkeys(self._arms, exactly(made))
            finished = self._campaign.sample(rules, order=Order.SHUFFLED)
            for arm in self._arms:
                if arm.broken:
                    reason = arm.tally.last_error or "its attempts could not be made"
                    raise CannotRun(reason, None, arm.repro.label)
            if not finished:
                return  # half a block may lack the slow outcomes, so it is no evidence
            a, b = map(_since, before, self._samples())
            self._better, self._worse = self._better.after(a, b), self._worse.after(b, a)

    def result(self, names: tuple[str, str]) -> Compared:
        a, b = self._samples()
        whole = a.attempts == b.attempts == self._fixed
        answer = _fixed_answer(a, b) if whole else self._sequential_answer()
        needed, assuming = _attempts_to_settle(a, b) if answer is Answer.UNKNOWN else (None, None)
        first, second = (_contestant(*pair, whole) for pair in zip(names, self._arms, strict=True))
        return Compared(answer, first, second, a.attempts + b.attempts, needed, assuming)

    def _samples(self) -> list[Sample]:
        return [Sample(arm.tally.failures, arm.tally.attempts) for arm in self._arms]

    def _sequential_answer(self) -> Answer:
        if self._better.evidence >= 1 / _ERROR_EACH_WAY:
            return Answer.BETTER
        return Answer.WORSE if self._worse.evidence >= 1 / _ERROR_EACH_WAY else Answer.UNKNOWN


def _since(before: Sample, now: Sample) -> Sample:
    return Sample(now.failures - before.failures, now.attempts - before.attempts)


def _fixed_answer(a: Sample, b: Sample) -> Answer:
    if p_lower(b, a) < _ERROR_EACH_WAY:
        return Answer.BETTER
    return Answer.WORSE if p_higher(b, a) < _ERROR_EACH_WAY else Answer.UNKNOWN


def _attempts_to_settle(a: Sample, b: Sample) -> tuple[int, str]:
    """Return how many attempts of each repro would settle the question, and the assumption made."""
    first, second = (sample.failures / max(1, sample.attempts) for sample in (a, b))
    if first != second:
        assuming = "the rates are as they seem"
    elif first:
        second, assuming = first * 0.8, "the second fails a fifth less often"
    else:
        first = min(_RARE, 1 / max(1, a.attempts))
        assuming = f"the first fails {100 * first:.2g}% of the time and the second never"
    needed = attempts_to_tell_apart(first, second, _ERROR_EACH_WAY)
    return max(needed, max(a.attempts, b.attempts) + 1), assuming


def _contestant(name: str, arm: Arm, fixed: bool) -> Contestant:
    tally = arm.tally
    counts = tally.failures, tally.attempts
    rate = exact_interval(*counts) if fixed else anytime_interval(*counts, arm.unknown)
    signatures = tuple(
        SignatureCount(id, signature.title, count)
        for id, count in tally.by_signature.most_common()
        if (signature := tally.examples[id].signature)
    )
    return Contestant(name, tally.attempts, tally.failures, rate, signatures)
