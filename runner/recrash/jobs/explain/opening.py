"""The first look at a case, and the strategies that turn out to apply to it."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from recrash.campaign.servers import may_share_a_server
from recrash.factors import BY_NAME, CLOCK_DELAY, PAUSE, RANDOM_SEED, TEST_ORDER, Factor
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.strategy import Strategy
from recrash.jobs.explain.engine.survey import Use, survey_of, surveyed
from recrash.jobs.explain.engine.trial import Trial
from recrash.model.explanation import NotTried
from recrash.model.repro import Step

_BASELINE, _RESULTS_THAT_AGREE = 10, 6
# A fork makes up for the draws of its parent's imports, and delays are for the tests themselves.
_ALIKE_IN_A_FORK = (RANDOM_SEED.name, PAUSE.name, CLOCK_DELAY.name)


def make_first_attempts(case: Case, made: Sequence[Trial] = ()) -> None:
    """Make a case's first attempts and its survey. `made` are plain ones that it already has."""
    experiment = case.experiment
    experiment.say("looking at what the program uses")
    plain = [case.base] * max(experiment.jobs - 1, not made)
    case.first_trials = [*made, *experiment.first_attempts([*plain, surveyed(case.base)])]
    case.survey = survey_of(case.first_trials)
    case.choose_failure()


def measure_baseline(case: Case) -> None:
    """Make as many attempts with nothing changed as were asked for, or as are cheap."""
    case.experiment.say("measuring the baseline")
    least = case.least_attempts or case.experiment.affordable(case.base, _BASELINE, fresh=True)
    case.experiment.run([case.base] * (max(1, least) - len(case.baseline)), fresh=True)
    # Whether results differ by themselves decides the whole search, and two may agree by chance.
    if case.experiment.repro.result and not case.is_known:
        lacking = [case.base] * (_RESULTS_THAT_AGREE - len(case.baseline))
        case.experiment.run(lacking, fresh=True, until=lambda _: case.is_known)


def applicable(case: Case, table: Sequence[Strategy], chosen: Collection[str]) -> list[Strategy]:
    """Return the strategies that are worth trying, and note in the case why others are not."""
    rows, reasons = [], {}
    # The rows that serve all the factors vary values and mix settings, and orders have neither.
    wanted: list[str | None] = [*chosen, None] if set(chosen) != {TEST_ORDER.name} else list(chosen)
    for row in (row for row in table if not chosen or row.factor in wanted):
        if row.factor == TEST_ORDER.name and not case.suite:
            continue
        if reason := _why_not(case, row):
            reasons[row.factor or ""] = reason
        else:
            rows.append(row)
    if chosen and all(row.is_last_resort for row in rows if row.factor):
        rows = [replace(row, is_last_resort=False) if row.factor else row for row in rows]
    names = {row.factor for row in rows}
    case.open_factors = {name: factor for name, factor in BY_NAME.items() if name in names}
    case.not_tried += [NotTried(n, None, why) for n, why in reasons.items() if n not in names]
    case.experiment.seeds_guesses = RANDOM_SEED.name in names
    # A fork of pytest has imported the tests already, so a factor cannot act on those imports.
    early = (
        r.factor for r in rows if case.suite and any(map(case.survey.saw_in_an_import, r.needs))
    )
    case.experiment.not_forked.update(n for n in early if n and n not in _ALIKE_IN_A_FORK)
    for factor in case.open_factors.values() if not case.survey.loads_hooks else ():
        _leave_out_what_is_not_installed(case, factor)
    return rows


def try_first_guesses(case: Case) -> None:
    """Attempt the settings from a CI job or a screening, without factors that do not apply."""
    usable = (
        {name: setting for name, setting in each.items() if name in case.open_factors}
        for each in case.first_guesses
    )
    guesses = dict.fromkeys(map(case.base.plus, usable))
    case.experiment.run([each for each in guesses if not case.experiment.begun(each)])


def _why_not(case: Case, row: Strategy) -> str | None:
    factor, survey = BY_NAME.get(row.factor or ""), case.survey
    if factor and factor.name in case.experiment.repro.factors:
        return "the repro sets it"
    if factor and factor.needs_python and not survey.loads_hooks:
        return "the command starts no Python that loads hooks"
    if factor and factor.refuses_servers and may_share_a_server(case.experiment.repro):
        return "its attempts may reach a shared server"
    if row.needs and not survey.may(*row.needs):
        is_read = factor and survey.reads_a_variable_of(factor)
        return None if is_read else f"it never {_either(row.needs)}"
    return row.unless(case)


def _either(uses: Sequence[Use]) -> str:
    *others, last = (use.value for use in uses)
    return f"{', '.join(others)} or {last}" if others else last


def _leave_out_what_is_not_installed(case: Case, factor: Factor) -> None:
    """Mark as not tried each zone or locale of the factor that is not installed.

    Other programs do not object to one that they lack, so Python is asked.
    """
    settings = factor.tries if factor.may_be_missing else ()
    probes = [replace(case.guess(factor, each), last_step=Step(code="pass")) for each in settings]
    for trial in (trial for trial in case.experiment.run(probes, fresh=True) if trial.error):
        setting = trial.treatment.get(factor)
        case.not_tried.append(NotTried(factor.name, setting, f"{setting} is not installed"))
