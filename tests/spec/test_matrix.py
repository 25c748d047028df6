import pytest

from recrash.model.errors import BadInput
from recrash.model.repro import Verdict


def test_cells_come_in_the_order_written(load):
    repros = load("""
        code: x
        args: [--base]
        packages: [Six, numpy]
        matrix:
          packages: {six: [1.16.0, latest]}
          python: [3.10, 3.9]
          args: [[--fast]]
          exclude: [{six: latest, python: 3.9}]
          cells: [{when: {python: 3.9}, expect: failing, env: {OLD: yes}}]
    """)
    assert [repro.variant for repro in repros] == [
        "six=1.16.0, python=3.10, args=--fast",
        "six=1.16.0, python=3.9, args=--fast",
        "six=latest, python=3.10, args=--fast",
    ]
    assert [repro.packages for repro in repros[1:]] == [("numpy", "six==1.16.0"), ("numpy", "six")]
    assert [repro.expect.verdict for repro in repros] == ["passed", "failing", "passed"]
    assert (repros[1].env, repros[1].steps[0].args) == ({"OLD": "yes"}, ("--base", "--fast"))


def test_axes_as_lists_of_choices(load):
    repros = load("code: x\nmatrix: {env: [{A: 1, B: 2}, {}], packages: [[a==1, b], c]}")
    assert [(repro.env, repro.packages) for repro in repros] == [
        ({"A": "1", "B": "2"}, ("a==1", "b")),
        ({"A": "1", "B": "2"}, ("c",)),
        ({}, ("a==1", "b")),
        ({}, ("c",)),
    ]


@pytest.mark.parametrize(("platform", "verdict"), [("macos", "failing"), ("linux", "passed")])
def test_an_expectation_for_one_platform(load, monkeypatch, platform, verdict):
    load("code: x\nmatrix: {cells: [{when: {platform: macos}, expect: failing}]}")
    monkeypatch.setenv("RECRASH_PLATFORM", platform)
    assert load()[0].expect.verdict == Verdict(verdict)


@pytest.mark.parametrize(
    ("matrix", "words"),
    [
        ("{python: [3.8], exclude: [{pyton: 3.8}]}", "Did you mean `python`?"),
        ("{python: [3.8], exclude: [{python: 3.80}]}", "never '3.80'"),
        ("{python: [3.8], exclude: [{python: 3.8}]}", "every cell is excluded"),
        ("{python: [3.8, 3.8]}", "repeats itself"),
        ("{python: []}", "no values"),
        ("{env: {" + ", ".join(f"V{n}: [a, b]" for n in range(30)) + "}}", "1,073,741,824 cells"),
    ],
)
def test_refusals(load, matrix, words):
    with pytest.raises(BadInput) as refusal:
        load(f"code: x\nmatrix: {matrix}")
    assert words in str(refusal.value)
    assert refusal.value.place == "r.yaml:2"
