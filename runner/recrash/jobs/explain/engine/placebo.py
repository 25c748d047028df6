"""Tells a failure that a factor brings on from one that only its hook does.

A program may notice a tracer or a replaced function, or two clocks that disagree. No machine would
fail it in that way, so such a failure is no cause, however often it comes.
"""

from collections.abc import Collection, Iterable
from itertools import cycle, islice

from recrash.factors import Factor
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.survey import Use
from recrash.jobs.explain.engine.treatment import Treatment
from recrash.model.repro import FactorSetting

_IN_A_ROW = 4  # placebos that must fail, at least: what notices a hook does so every time


def disown_if_caused_by_hook(
    case: Case, factor: Factor, treatment: Treatment, ids: Collection[str]
) -> bool:
    """Tell whether only the factor's hook brings these failures on, and if so disown them."""
    setting = treatment.get(factor)
    only_with_it = [id for id in sorted(ids) if not case.comes_by_itself(id)]

    def all_fail(settings: Iterable[FactorSetting], failures: Collection[str]) -> bool:
        made = (case.experiment.run([treatment.setting(factor, each)]) for each in settings)
        return all(trial.failure in failures for trials in made for trial in trials)

    rest = treatment.setting(factor, None)
    is_open = only_with_it and not case.tally(rest, only_with_it).failures
    is_open = is_open and not _has_passed_with_its_hook(case, factor, treatment)
    placebos = factor.placebos(setting) if factor.placebos and is_open else ()
    blind_spot = factor.blind_spot if case.tally(case.base, ids).share < 0.5 else None
    uses = [Use[name] for name in blind_spot.uses] if blind_spot else []
    in_a_row = max(_IN_A_ROW, case.experiment.affordable(treatment, 3 * _IN_A_ROW))
    if placebos and all_fail(islice(cycle(placebos), in_a_row), only_with_it):
        why = "it comes as soon as recrash's hook is loaded, even if that does nothing"
    elif blind_spot and (not uses or case.survey.may(*uses)):
        if not all_fail(blind_spot.further(setting), ids):
            return False
        why = blind_spot.words
    else:
        return False
    signature = case.examples[(only_with_it or sorted(ids))[0]].signature
    assert signature
    case.note(f"{signature.id} {signature.title} was not counted under `{factor.name}`: {why}.")
    case.disown(factor, only_with_it)
    return True


def _has_passed_with_its_hook(case: Case, factor: Factor, treatment: Treatment) -> bool:
    """Tell whether another drawn value has passed with the same hooks and other settings."""
    hooks = factor.surroundings(treatment.get(factor)).hooks.keys()
    others = (t.treatment for t in case.trials if t.passed and t.treatment.get(factor) is not None)
    return bool(factor.draw) and any(
        other.setting(factor, None) == treatment.setting(factor, None)
        and factor.surroundings(other.get(factor)).hooks.keys() == hooks
        for other in others
    )
