"""From a series' counts to its verdict and rate, and whether that is what was expected."""

from collections.abc import Iterator, Sequence

from recrash.model.rate import Rate
from recrash.model.repro import Expect, Verdict
from recrash.model.results import Reproduction, SignatureResult
from recrash.model.stored import Series, Stopping
from recrash.signature import Signer
from recrash.signature.reported import doubt_about
from recrash.stats.intervals import anytime_interval, clean_bound, exact_interval

# An expected flake whose attempts all agree is a surprise only once this rate is ruled out.
_RAREST_FLAKE = 0.01


def verdict_of(series: Series) -> Verdict:
    if series.not_run or not series.attempts:
        return series.not_run or Verdict.SKIPPED
    if series.failures == 0:
        return Verdict.PASSED
    follows_server = series.comparison and series.comparison.follows_server
    return (
        Verdict.FAILING if series.failures == series.attempts or follows_server else Verdict.FLAKY
    )


def rate_of(series: Series, failures: int | None = None) -> Rate:
    """Return the rate of all the series' failures, or of this many of them."""
    failures = series.failures if failures is None else failures
    attempts = series.attempts
    # A fixed count that was cut short is no longer a fixed count.
    if series.stopping == Stopping.ADAPTIVE or attempts != series.planned:
        return anytime_interval(failures, attempts, series.unknown)
    if series.stopping == Stopping.RULE_OUT and not failures:
        return clean_bound(attempts)
    return exact_interval(failures, attempts)


def is_as_expected(series: Series, expect: Expect) -> bool:
    verdict = verdict_of(series)
    if verdict in (Verdict.SKIPPED, Verdict.ERROR):
        return verdict == Verdict.SKIPPED
    if _other_failures(series, expect):
        return False
    if expect.verdict == Verdict.FLAKY and verdict != Verdict.FLAKY:
        rate = rate_of(series)
        return rate.high > _RAREST_FLAKE and rate.low < 1 - _RAREST_FLAKE
    return verdict == expect.verdict if expect.verdict else series.failures > 0


def reproduction_of(series: Series, expect: Expect) -> Reproduction | None:
    if expect.verdict == Verdict.PASSED or not series.attempts:
        return None
    if not series.failures:
        return Reproduction.NO_FAILURE
    others = _other_failures(series, expect)
    return Reproduction.OTHER_FAILURE if others == series.failures else Reproduction.REPRODUCED


def doubtful_reproduction(expect: Expect, signatures: Sequence[SignatureResult]) -> Iterator[str]:
    """Yield a note if the pasted report that was reproduced would match other bugs too."""
    matched = next((each.crash for each in signatures if each.expected), None)
    if expect.pasted and matched and (doubt := doubt_about(expect.pasted, matched, Signer())):
        yield f"this may be another bug: {doubt}"


def _other_failures(series: Series, expect: Expect) -> int:
    if not expect.names_a_failure and series.failures < series.attempts:
        return 0  # the repro can pass, so any failure is the flake that was expected
    return sum(count.unmatched for count in series.counts)


def expectation_text(expect: Expect) -> str:
    verb = {Verdict.PASSED: "to pass", Verdict.FAILING: "to fail every time"}
    verb[Verdict.FLAKY] = "to be flaky"
    details = [
        " or ".join(expect.types),
        expect.kind and f"kind {expect.kind}",
        expect.message and f"a message holding {expect.message!r}",
        expect.signatures and f"signature {' or '.join(expect.signatures)}",
    ]
    crash = ", ".join(str(detail) for detail in details if detail)
    text = verb[expect.verdict] if expect.verdict else "to fail"
    return f"{text}, with {crash}" if crash else text
