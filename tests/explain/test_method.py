"""The engine's decisions, against simulated programs whose causes are known. All is seeded."""

import os
import re
from pathlib import Path

import pytest

from recrash.factors import BY_NAME
from recrash.jobs.explain import engine
from recrash.jobs.explain.engine.survey import Use
from simulation import LINES, TESTS, investigate, simulate


def timing(rates, usual):
    def ghost(world):
        found = [rate for (name, setting), rate in rates.items() if world.get(name) == setting]
        return world.chance(found[0] if found else usual)

    return ghost


SWITCHING = {("thread_switching", "constant"): 1, ("thread_switching", "rare"): 0}
GHOSTS = {
    "rare hash seed": ({"hash_seed"}, lambda w: w.unlucky("hash_seed", 0.08)),
    "even random seed": ({"random_seed"}, lambda w: w.unlucky("random_seed", 0.5)),
    "random seed": ({"random_seed"}, lambda w: w.unlucky("random_seed", 0.2)),
    "common random seed": ({"random_seed"}, lambda w: w.unlucky("random_seed", 0.85)),
    "two seeds": (
        {"hash_seed", "random_seed"},
        lambda w: w.unlucky("hash_seed", 0.5) and w.unlucky("random_seed", 0.4),
    ),
    "never by itself": ({"locale"}, lambda w: w.get("locale") == "C"),
    "one day": ({"clock"}, lambda w: str(w.get("clock")).startswith("2028-02-29")),
    "two stresses": (
        {"gc", "allocator"},
        lambda w: w.get("gc") == "eager" and w.get("allocator") in ("debug", "poisoned"),
    ),
    "a seed and a stress": (
        {"hash_seed", "listing_order"},
        lambda w: w.unlucky("hash_seed", 0.5) and w.get("listing_order") == "reversed",
    ),
    "race": ({"thread_switching"}, timing({**SWITCHING, ("cpu_load", 4): 0.6}, 0.25)),
    "deadline": ({"cpu_load"}, timing({("cpu_load", 4): 1, ("gc", "eager"): 0.4}, 0.05)),
    "overlap": ({"concurrency"}, timing({("concurrency", 4): 1, ("concurrency", "alone"): 0}, 0.5)),
    "narrow overlap": (
        {"concurrency"},
        lambda w: (
            w.get("concurrency") in (4, 12) and w.chance(0.35)
        ),  # 12 copies fail 99.4% of the time
    ),
    "every third execution": (
        {"leftover_state"},
        lambda w: w.get("leftover_state", w.executions % 3) == 2,
    ),
    "a window": ({"pause"}, lambda w: w.is_paused_at(LINES[4])),
    "stale file": ({"leftover_state"}, lambda w: w.get("leftover_state") != "fresh"),
}
CONTROLS = {
    "rare": lambda w: w.chance(0.05),
    "some": lambda w: w.chance(0.3),
    "most": lambda w: w.chance(0.8),
    "load that comes and goes": lambda w: w.chance(0.9 if w.executions // 25 % 2 else 0.05),
    "every other attempt": lambda w: w.executions % 2 == 0,
    "broken from some moment on": lambda w: w.executions > 45,
    "two flakes": lambda w: (w.chance(0.2) and "first") or (w.chance(0.25) and "second"),
}


def causes(found):
    return [cause.factor for cause in found.causes]


@pytest.mark.parametrize("name", GHOSTS)
def test_the_cause_comes_first_and_the_recipe_fails_on_demand(name):
    truth, ghost = GHOSTS[name]
    runs = [simulate(ghost, seed) for seed in range(10)]
    right = [found for found in runs if set(causes(found)[: len(truth)]) == truth]
    assert len(right) >= 9
    recipes = [found.recipe for found in right if found.recipe]
    assert sum(r.factors.keys() == truth and r.rate.estimate >= 0.95 for r in recipes) >= 9


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["script", "forked script", "suite"])
def test_false_causes_are_as_rare_as_stated(kind):
    """The program uses everything, so every strategy takes part, and all share the allowance."""
    seconds, is_suite = 0.05 if kind == "script" else 0.2, kind == "suite"
    runs = [
        investigate(ghost, seed, 8, seconds=seconds, is_suite=is_suite)
        for ghost in CONTROLS.values()
        for seed in range(10)
    ]
    assert sum(bool(found.causes) for found, _ in runs) <= 0.02 * len(runs)
    # Without confirmations that could have gone wrong, that would show nothing.
    assert sum(any("confirming" in text for text in machine.said) for _, machine in runs) > 10


def test_a_short_budget_loses_power_and_not_truth():
    truth, ghost = GHOSTS["two seeds"]
    for tenths in range(2, 40):
        found = simulate(ghost, tenths, tenths / 10)
        assert set(causes(found)) <= truth
        assert found.causes or found.out_of_time
        assert not found.recipe or found.recipe.factors.keys() <= set(causes(found))
    assert not simulate(ghost, 0, 0.3).ruled_out


def test_without_a_failure_nothing_is_ruled_out():
    found = simulate(lambda _: False, 0, 20)
    assert (found.signature, found.causes, found.recipe, found.ruled_out) == (None, (), None, ())
    assert len([tried for tried in found.not_reached if tried.attempts]) >= 16


def test_nothing_is_spent_on_what_the_program_does_not_use():
    found, machine = investigate(lambda w: w.chance(0.1), 0, uses=[Use.LISTINGS])
    tried = {name for request in machine.requests for name in request.treatment.settings}
    assert tried == {"hash_seed", "listing_order", "gc", "aslr"}
    reasons = {item.factor: item.reason for item in found.not_tried}
    assert reasons["clock"] == "it never reads the date or the time of day"
    assert not found.out_of_time


def test_a_sound_tolerance_is_told_how_rare_a_bad_draw_is():
    found = simulate(lambda _: False, 0, 5, uses=[Use.DRAWS], factors=["random_seed"])
    assert re.search(r"passed with \d+ random seeds, so under [\d.]+% of draws", found.notes[0])


def test_it_says_what_it_tries_and_why():
    said = investigate(lambda _: False, 0, 3, uses=[Use.DRAWS])[1].said
    assert "trying random seeds, as it draws random numbers at app.py:1" in said


def test_the_failures_words_decide_what_is_tried_first():
    def tries_until_the_locale(name):
        _, machine = investigate(lambda w: w.get("locale") == "C" and name, 0, like=name)
        return [request.treatment.settings.get("locale") for request in machine.requests].index("C")

    assert tries_until_the_locale("UnicodeDecodeError") * 2 < tries_until_the_locale("KeyError")


def test_only_the_chosen_factors_are_tried():
    found, machine = investigate(lambda w: w.chance(0.2), 0, 10, factors=["gc", "timezone"])
    assert {n for r in machine.requests for n in r.treatment.settings} == {"gc", "timezone"}
    assert not found.causes


def test_a_tests_growth_is_traced_only_once_cheaper_guesses_are_used_up():
    def is_traced(**asked):
        flags = {"is_suite": True, "tests": TESTS[:1], "seconds": 1, "growth": 2**22}
        machine = investigate(lambda _: False, 0, 40, **flags, **asked)[1]
        return any("held" in dict(each.treatment.watch) for each in machine.requests)

    assert is_traced(factors=["leak"]) and not is_traced()


def test_it_stops_when_it_has_the_answer():
    found, machine = investigate(lambda w: w.is_paused_at(LINES[0]), 0)
    assert [(p.line, p.role) for p in found.causes[0].places] == [(1, "change"), (6, "meanwhile")]
    assert len(machine.requests) < 60


def test_guesses_are_forks_and_confirmations_are_not():
    found, machine = investigate(
        lambda w: w.unlucky("random_seed", 0.004), 0, seconds=2, uses=[Use.DRAWS]
    )
    (cause,) = found.causes
    with_seed = [r for r in machine.requests if r.treatment.settings == found.recipe.factors]
    assert sum(not request.is_fork for request in with_seed) >= cause.provoking.attempts
    assert sum(request.is_fork for request in machine.requests) > len(machine.requests) / 2


@pytest.mark.parametrize(
    "ghost",
    [lambda w: w.is_fork, lambda w: w.is_fork and "gc" in w.settings],
    ids=["every fork", "one factor"],
)
def test_what_only_forks_show_is_no_cause(ghost):
    def with_a_bug(world):
        return "fork" if ghost(world) else world.get("listing_order") == "sorted"

    found = simulate(with_a_bug, 0, seconds=1)
    assert (causes(found), found.signature.id) == (["listing_order"], "ghost")


def test_a_draw_that_fails_during_another_guess_is_followed_by_its_seed():
    def ghost(world):
        return "gc" in world.settings and world.unlucky("random_seed", 0.3)

    runs = [simulate(lambda w: w.get("gc") == "off" and ghost(w), seed) for seed in range(5)]
    assert all(set(causes(found)) == {"gc", "random_seed"} for found in runs)


def test_a_failure_that_is_seen_once_is_in_the_answer_with_its_settings():
    seen = []

    def ghost(world):
        seen.extend([1] * (world.get("timezone") == "UTC"))
        return world.get("timezone") == "UTC" and len(seen) == 1

    (other,) = simulate(ghost, 0, uses=[Use.LOCAL_TIME]).other_failures
    assert (other.count, other.factors["timezone"], "hash_seed" in other.factors) == (
        1,
        "UTC",
        True,
    )


@pytest.mark.parametrize(
    ("factor", "cure"),
    [
        ("timezone", lambda w: w.get("timezone") == "UTC"),
        ("pause", lambda w: w.is_paused_at(LINES[3])),
    ],
)
def test_a_program_that_always_fails_gets_its_cure(factor, cure):
    (cause,) = simulate(lambda world: not cure(world), 0).causes
    assert (cause.factor, cause.calming.failures) == (factor, 0)
    assert [place.line for place in cause.places] == [4] * (factor == "pause")


def test_a_polluter_is_found_among_the_other_strategies():
    found = simulate(lambda w: w.test == TESTS[4] and TESTS[1] in w.earlier, 0, is_suite=True)
    assert [(c.test, c.kind, c.tests) for c in found.causes] == [(TESTS[4], "victim", (TESTS[1],))]


def test_a_victim_that_hangs_is_given_longer_only_once():
    def ghost(world):
        return world.test == TESTS[4] and TESTS[1] in world.earlier and "hang"

    found, machine = investigate(ghost, 0, is_suite=True)
    assert (found.signature.id, found.causes[0].tests) == ("hang", (TESTS[1],))
    limits = [each.limit for each in machine.requests if not each.is_first]
    assert limits[1] == max(limits) == 3 * limits[0]
    assert machine.clock < machine.repro.timeout


def test_two_polluters_that_are_needed_together():
    def ghost(world):
        return world.test == TESTS[4] and {TESTS[0], TESTS[2]} <= set(world.earlier)

    (cause,) = simulate(ghost, 0, is_suite=True).causes
    assert cause.tests == (TESTS[0], TESTS[2])


def test_where_order_is_no_cause_the_other_factors_get_that_test_alone():
    found = simulate(lambda w: w.test == TESTS[4] and w.unlucky("hash_seed", 0.5), 0, is_suite=True)
    assert (causes(found), found.recipe.factors["test_order"]) == (["hash_seed"], (TESTS[4],))


def test_a_seed_that_shows_among_orders_has_its_line_looked_for():
    def ghost(world):
        return world.test == TESTS[4] and world.unlucky("hash_seed", 0.5)

    runs = [investigate(ghost, seed, is_suite=True, factors=["test_order"]) for seed in range(60)]
    by_seed = [machine for found, machine in runs if "hash_seed" in causes(found)]
    assert by_seed
    assert all(any(asked.treatment.split for asked in each.requests) for each in by_seed)


def test_a_polluter_that_acts_every_other_time_is_found():
    def ghost(world):
        if world.test == TESTS[1]:
            turns.append(None)
        return world.test == TESTS[4] and TESTS[1] in world.earlier and len(turns) % 2 == 1

    for seed in range(10):
        turns = []
        found = simulate(ghost, seed, is_suite=True, factors=["test_order"])
        assert [cause.tests for cause in found.causes] == [(TESTS[1],)]


def test_what_never_lets_a_steady_failure_pass_is_ruled_out():
    found = simulate(lambda _: True, 0)
    assert {"gc", "hash_seed"} <= {tried.factor for tried in found.ruled_out}


WEAK = [
    ("gc", timing({("gc", "eager"): 0.43}, 0.11)),
    ("gc", timing({("gc", "off"): 0.2}, 0.5)),
    ("cpu_load", timing({("cpu_load", 4): 0.6}, 0.25)),
    ("hash_seed", lambda w: w.chance(0.6 if w.unlucky("hash_seed", 0.3) else 0.05)),
    ("hash_seed", lambda w: w.unlucky("hash_seed", 0.005)),
]


@pytest.mark.slow
def test_a_true_cause_is_hardly_ever_ruled_out():
    wrong = [
        truth in [tried.factor for tried in simulate(ghost, seed, budget).ruled_out]
        for truth, ghost in WEAK
        for budget in (1.5, 5, 15)
        for seed in range(6)
    ]
    assert sum(wrong) < 0.02 * len(wrong)


def test_a_setting_that_only_hides_it_is_a_cause_without_a_recipe():
    runs = [simulate(timing({("gc", "off"): 0}, 0.5), seed) for seed in range(10)]
    named = [(c.factor, c.calming.setting, c.hides_only) for found in runs for c in found.causes]
    assert named.count(("gc", "off", True)) >= 8
    assert sum(found.recipe is None for found in runs) >= 9


def test_a_stress_that_brings_on_another_failure_explains_nothing():
    found = simulate(lambda w: "other" if w.get("locale") == "C" else w.chance(0.5), 0)
    assert (found.signature.id, found.causes) == ("ghost", ())
    assert [(o.signature.id, o.factors) for o in found.other_failures] == [
        ("other", {"locale": "C"})
    ]
    assert "locale" not in [tried.factor for tried in found.ruled_out]


def test_a_failure_that_comes_under_any_guess_is_looked_for_with_nothing_changed():
    def ghost(world):
        return world.executions > 2 and world.chance(0.5)

    uses = [Use.DRAWS, Use.ARRAYS]
    runs = [simulate(ghost, seed, seconds=5, budget=60, uses=uses) for seed in range(20)]
    assert sum(bool(found.signature) for found in runs) >= 17


def test_another_failure_is_given_only_the_settings_that_it_always_had():
    def ghost(world):
        return (world.settings and world.chance(0.05) and "other") or world.chance(0.5)

    (other,) = simulate(ghost, 0, budget=10).other_failures
    assert (other.count > 5, other.factors) == (True, {})


def test_a_cure_at_a_line_that_several_threads_run_is_not_called_a_missing_wait():
    (cause,) = simulate(lambda w: not w.is_paused_at(LINES[4]), 0, factors=["pause"]).causes
    assert cause.meaning.startswith("several threads run this line")


def test_an_edit_of_the_source_is_no_cause_for_a_test_that_is_not_known_to_fail():
    asked = {"is_suite": True, "tests": TESTS[:1], "factors": ["source_edit"]}
    assert causes(simulate(lambda w: w.get("source_edit") == 4, 0, **asked)) == []
    found = simulate(lambda w: w.get("source_edit") == 4, 0, like="ghost", **asked)
    assert causes(found) == ["source_edit"]


def test_a_log_chooses_among_the_failures_that_can_be_provoked():
    def ghost(world):
        return "other" if world.get("locale") == "C" else world.get("source_edit") == 4

    assert causes(simulate(ghost, 0, like="ghost")) == ["source_edit"]
    assert causes(simulate(ghost, 0, like="other")) == ["locale"]
    assert simulate(ghost, 0, like="third").signature is None


def test_what_cannot_be_applied_is_not_ruled_out():
    def ghost(world):
        if "aslr" in world.settings:
            raise OSError("addresses cannot be fixed here")

    found = simulate(ghost, 0)
    reasons = {item.factor: item.reason for item in found.not_tried}
    assert reasons["aslr"] == "addresses cannot be fixed here"
    assert "aslr" not in [tried.factor for tried in found.ruled_out + found.not_reached]


@pytest.mark.parametrize("factor", ["clock", "leftover_state"])
def test_the_way_a_factor_is_set_up_is_no_cause(factor):
    assert simulate(lambda world: factor in world.settings, 0).causes == ()


def test_load_is_not_credited_with_the_effect_of_running_alone():
    def ghost(world):
        return not world.is_alone and world.chance(0.7)

    assert all("cpu_load" not in causes(simulate(ghost, seed)) for seed in range(10))


def test_a_recipe_that_needs_overlap_says_so():
    def ghost(world):
        return world.get("gc") == "off" and (not world.is_alone or world.get("concurrency") == 4)

    assert simulate(ghost, 0).recipe.factors.keys() == {"gc", "concurrency"}


def race(*symptoms, share=0.3):
    def ghost(world):
        if world.get("thread_switching") == "constant" or world.chance(0.02):
            return next((name for name in symptoms[1:] if world.chance(share)), symptoms[0])
        return None

    return ghost


def test_the_symptoms_of_one_race_count_as_one_bug():
    names = {"cache:get", "cache:pop", "cache:evict"}
    runs = [simulate(race(*sorted(names)), seed, attempts=30) for seed in range(10)]
    whole = [found for found in runs if found.recipe and found.recipe.rate.estimate == 1]
    assert len(whole) >= 9
    assert all({s.id for s in (found.signature, *found.other_symptoms)} == names for found in whole)


def test_two_bugs_stay_two():
    def by_locale(world):
        return world.get("locale") == "C" and ("io:read" if world.chance(0.5) else "io:write")

    def beside_a_flake(world):
        return "cache:flake" if world.chance(0.3) else race("cache:get")(world)

    for ghost in (race("cache:get", "socket:close"), by_locale):
        assert [simulate(ghost, seed).other_symptoms for seed in range(5)] == [()] * 5
    # A flake of its own in the same file is told from the race by a test at 5%.
    assert sum(bool(simulate(beside_a_flake, seed).other_symptoms) for seed in range(8)) <= 1


@pytest.mark.parametrize("jobs", [1, 8, 32])
@pytest.mark.parametrize("name", ["two seeds", "two stresses", "race"])
def test_any_number_of_workers_finds_the_same_causes(name, jobs):
    truth, ghost = GHOSTS[name]
    runs = [simulate(ghost, seed, jobs=jobs) for seed in range(10)]
    assert sum(set(causes(found)[: len(truth)]) == truth for found in runs) >= 9


@pytest.mark.parametrize(
    "ghost",
    [
        lambda w: bool(w.hooks),
        lambda w: "gc" in w.hooks,
        lambda w: "random_seed" in w.hooks,
        lambda w: "clock" in w.hooks,
        lambda w: "thread_count" in w.settings and w.get("thread_count") != os.cpu_count(),
    ],
    ids=["any hook", "a tracer", "every seed", "every date", "CPUs"],
)
def test_what_only_a_hook_brings_on_is_no_cause(ghost):
    for found in (simulate(ghost, seed) for seed in range(3)):
        assert (found.causes, found.signature) == ((), None)


def test_the_search_names_no_factor():
    sources = Path(engine.__file__).parent.glob("*.py")
    assert [(p.name, n) for p in sources for n in BY_NAME if f'"{n}"' in p.read_text()] == []
