import random

import jsonschema
import pytest
import yaml

from recrash.factors import BY_NAME, FACTORS, allows_warm, surroundings_for
from recrash.model.config import Config, Targets
from recrash.model.errors import BadInput
from recrash.spec.repro_schema import ReproDocument
from recrash.spec.targets import load_repros


def load(write, factors):
    path = write("repro.yaml", f"code: pass\nfactors:\n  {factors}\n")
    return load_repros(Targets((str(path),)), Config())[0].factors


@pytest.mark.parametrize("factor", FACTORS, ids=lambda factor: factor.name)
def test_whatever_explain_tries_can_be_written_in_yaml(write, factor):
    drawn = [factor.draw(random.Random(seed)) for seed in range(5)] if factor.draw else []
    drawn += {"op_determinism": ["on"], "clock_delay": ["60ms", "60ms hidden"]}.get(factor.name, [])
    drawn += ["250ms at answer 2"] * (factor.name == "late_server")
    drawn += ["test_a.py::test_one"] * (factor.name == "parallel_test")
    assert factor.tries or drawn or factor.takes_sites
    assert set(factor.rivals) <= BY_NAME.keys()
    for setting in (*factor.tries, *drawn, *filter(None, [factor.harshest])):
        assert load(write, yaml.dump({factor.name: setting})) == {factor.name: setting}
        assert factor.phrase(setting)
        assert surroundings_for({factor.name: setting}) != surroundings_for({})


@pytest.mark.parametrize(
    ("typed", "setting"),
    [
        ("gc: off", "off"),
        ("aslr: false", "off"),
        ("exit_timing: 0.5", "500ms"),
        ("exit_timing: 2s late", "2000ms late"),
        ("clock: 2028-02-29", "2028-02-29T00:00:00"),
        ("clock: 2028-02-29 23:59:59.50", "2028-02-29T23:59:59.5"),
        ("source_edit: +2", 2),
        ("pause: ./a.py:3", ("a.py:3",)),
        ("pause: [a.py:3, lib/b.py:40, a.py:3]", ("a.py:3", "lib/b.py:40")),
    ],
)
def test_settings_are_read_as_people_type_them(write, typed, setting):
    assert list(load(write, typed).values()) == [setting]


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("hash-seed: 1", "Did you mean `hash_seed`"),
        ("hash_seed: 4294967296", "Give a whole number from 0 to 4294967295"),
        ("hash_seed:", "cannot be ''"),
        ("gc: [off]", "Give off, eager"),
        ("concurrency: 0", "Give alone, or a number"),
        ("clock: 2027-02-29", "Give a local date and time"),
        ("timezone: ../../etc/passwd", "Give a zone's name"),
        ("exit_timing: soon", "Give a pause"),
    ],
)
def test_a_bad_setting_is_named_with_its_line_and_cure(write, typed, words):
    with pytest.raises(BadInput) as raised:
        load(write, typed)
    assert "repro.yaml:3" in str(raised.value) and words in str(raised.value)


def test_an_editor_knows_the_factors():
    validator = jsonschema.Draft202012Validator(ReproDocument.model_json_schema())
    assert validator.is_valid({"factors": {"gc": False, "hash_seed": 5}})
    assert not validator.is_valid({"factors": {"hashseed": 5}})


def test_factors_add_up():
    asked = surroundings_for({"aslr": 3, "timezone": "UTC", "hash_seed": 0, "concurrency": 3})
    assert asked.env == {"TZ": "UTC", "PYTHONHASHSEED": "0"}
    assert list(asked.hooks) == ["hash_seed", "timezone", "layout"]
    assert (asked.fixed_addresses, asked.copies, asked.alone) == (True, 3, True)


def test_what_must_precede_the_interpreter_cannot_be_warm():
    assert allows_warm({"random_seed": 1, "source_edit": 1})
    assert not any(map(allows_warm, [{"hash_seed": 1}, {"aslr": "off"}, {"allocator": "debug"}]))
