"""What an investigation has shown, however far it got."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from recrash.factors import Factor
from recrash.investigate.explain.confirm import Finding
from recrash.investigate.explain.observations import Entry, Observations, Settings, count, key
from recrash.investigate.explain.search import Search
from recrash.model.crash import Signature
from recrash.model.explanation import Cause, Explanation, OtherFailure, Recipe, Side, Tried
from recrash.model.repro import FactorSetting, Repro
from recrash.stats.intervals import anytime_interval, exact_interval

_VALUES_TO_RULE_OUT = 8  # of a factor that pins


def conclude(search: Search, repro: Repro) -> Explanation:
    observed, findings = search.observed, search.findings
    baseline = observed.rate_of(observed.baseline)
    signature = _followed(search)
    unnamed = [f for f in search.mixer.usable if f.name not in findings.by_factor]
    cleared = [f for f in unnamed if _is_ruled_out(f, search)]
    return Explanation(
        name=repro.label,
        signature=signature,
        baseline=anytime_interval(*baseline),
        baseline_failures=baseline.failures,
        baseline_attempts=baseline.attempts,
        causes=tuple(_cause(f, findings.hides_only(f)) for f in findings.ranked()),
        recipe=_recipe(search, repro),
        attempts=sum(entry.error is None for entry in observed.entries),
        ruled_out=tuple(_tried(f, observed) for f in cleared),
        not_reached=tuple(_tried(f, observed) for f in unnamed if f not in cleared),
        not_tried=tuple(search.mixer.not_tried),
        other_symptoms=tuple(
            observed.examples[id][0]
            for id in sorted(observed.followed)
            if signature and id != signature.id
        ),
        other_failures=tuple(_other_failures(search, signature is not None)),
    )


def _followed(search: Search) -> Signature | None:
    """A failure that was only provoked, and by nothing that was confirmed, is one of the others."""
    observed = search.observed
    seen = Counter(e.signature for e in observed.entries if e.signature in observed.followed)
    natural = observed.tally({}).failures
    if not seen or not (natural or observed.follows_a_log or search.findings.by_factor):
        return None
    return observed.examples[seen.most_common(1)[0][0] or ""][0]


def _cause(finding: Finding, hides_only: bool) -> Cause:
    factor = finding.factor

    def evidence(side: Side) -> str:
        setting = "without" if side.setting is None else f"with {factor.phrase(side.setting)}"
        return f"{side.failures}/{side.attempts} {setting}"

    high, low = finding.provoking, finding.calming
    first, second = (low, high) if high.setting is None else (high, low)
    return Cause(
        factor=factor.name,
        provoking=high,
        calming=low,
        beside=dict(finding.beside),
        hides_only=hides_only,
        evidence=f"fails {evidence(first)}, {evidence(second)}",
        meaning=factor.meaning,
        advice=factor.advice,
    )


def _recipe(search: Search, repro: Repro) -> Recipe | None:
    settings = search.findings.recipe()
    if settings is None:
        return None
    sample = search.findings.sample(settings)
    interval = exact_interval if key(settings) in search.findings.measured else anytime_interval
    return Recipe(None, interval(*sample), *sample, {**repro.factors, **settings})


def _by_setting(factor: Factor, observed: Observations) -> dict[FactorSetting, list[Entry]]:
    groups = defaultdict(list)
    for entry in observed.entries:
        if factor.name in entry.settings and observed.failed(entry) is not None:
            groups[entry.settings[factor.name]].append(entry)
    return groups


def _tried(factor: Factor, observed: Observations) -> Tried:
    groups = _by_setting(factor, observed)
    sample = count((entry for group in groups.values() for entry in group), observed.failed)
    return Tried(factor.name, len(groups), *sample)


def _is_ruled_out(factor: Factor, search: Search) -> bool:
    """Whether it was seen that no setting that can be tried here decides the outcome."""
    observed = search.observed
    samples = {s: count(g, observed.failed) for s, g in _by_setting(factor, observed).items()}
    usual = observed.tally({})
    can_fail, can_pass = usual.failures > 0, usual.failures < usual.attempts
    undecided = {
        setting
        for setting, (failures, attempts) in samples.items()
        if (failures or not can_fail) and (failures < attempts or not can_pass)
    }
    unusable = {item.setting for item in search.mixer.not_tried if item.factor == factor.name}
    listed = set(factor.tries) - unusable
    if search.doubtful[factor.name] and factor.own_control and factor not in search.mixer.factors:
        return False
    if not factor.draw:
        return listed <= undecided and all(samples[setting].attempts > 1 for setting in listed)
    if can_fail and can_pass:  # if it decided, no value would have had both outcomes
        return len(undecided) >= 2
    return listed <= undecided and len(undecided) >= _VALUES_TO_RULE_OUT


def _other_failures(search: Search, following: bool) -> Iterator[OtherFailure]:
    observed = search.observed
    natural = {entry.signature for entry in observed.baseline}
    seen = Counter(entry.signature for entry in observed.entries if entry.signature)
    for id, times in seen.most_common():
        if not (following and id in observed.followed):
            blamed: Settings = {} if id in natural else search.unusable.blamed.get(id, {})
            yield OtherFailure(observed.examples[id][0], times, dict(blamed), id in natural)
