import contextlib

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from recrash.model.errors import BadInput
from recrash.model.repro import Edit, Verdict
from recrash.spec import units
from recrash.spec.repro_schema import ReproDocument

TEXT = "name: café\ncode: |\n  x = 1\n  print(x)\ntimeout: 2 min\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
def test_encodings_and_line_ends(load, encoding, newline):
    (repro,) = load(TEXT.replace("\n", newline).encode(encoding))
    assert (repro.name, repro.steps[0].code, repro.timeout) == ("café", "x = 1\nprint(x)\n", 120)


def test_text_stays_as_typed(load):
    (repro,) = load("""
        code: pass
        python: 3.10
        args: [1.50, no, ~, 0x1F, 1:30]
        env: {MODE: off, MASK: 010, DAY: 2020-01-05, NOTHING: null, EMPTY: , BIG: 1e3}
        exclude_newer: 2020-01-05
    """)
    assert repro.python == "3.10"
    assert repro.steps[0].args == ("1.50", "no", "~", "0x1F", "1:30")
    assert list(repro.env.values()) == ["off", "010", "2020-01-05", "null", "", "1e3"]
    assert repro.exclude_newer == "2020-01-05"


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("30", 30), ("30s", 30), ("2 min", 120), ("1h 30m", 5400), ("0.5S", 0.5), ("250ms", 0.25)],
)
def test_durations(text, seconds):
    assert units.parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "0", "-1", "1,5s", "1:30", "1h30", "nan", "inf", "9" * 400])
def test_bad_durations(text):
    with pytest.raises(ValueError):
        units.parse_duration(text)


def test_sizes_and_shares():
    assert [units.parse_size(t) for t in ("4GiB", "4 GB", "512m")] == [2**32, 4 * 10**9, 2**29]
    assert [units.parse_share(t) for t in ("1%", "0.01", "0.1 %")] == [0.01, 0.01, 0.001]
    with pytest.raises(ValueError):
        units.parse_share("1")


def test_several_and_empty_documents(load):
    repros = load("---\n# nothing\n---\ncode: a\n---\ncode: b\nname: last\n---\n")
    assert [repro.name for repro in repros] == ["r-1", "last"]


def test_anchors_and_merges(load):
    (repro,) = load("""
        code: pass
        env: &base {A: 1, B: 2}
        matrix: {cells: [{when: {}, env: {<<: *base, B: 3}}]}
    """)
    assert repro.env == {"A": "1", "B": "3"}


BOMB = "code: x\nargs:\n- &a0 [x, x]\n" + "".join(
    f"- &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12)
)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("code: x\ntimout: 3", 2, "Did you mean `timeout`?"),
        ("code: x\nexpect:\n  verdict: flaky\n  typ: X", 4, "Did you mean `type`?"),
        ("code: x\ntimeout: 1\n\ntimeout: 2", 4, "twice (first on line 2)"),
        ("name: a\nscript: nowhere.py", 2, "there is no file nowhere.py"),
        ("code: x\nfiles:\n - r.yaml\n - gone.txt", 4, "there is no file gone.txt"),
        ("code: !!python/object/apply:os.system [ls]", 1, "!!python/object/apply:os.system"),
        (BOMB, 7, "aliases"),
        ("code: x\nargs: &a [*a]", 2, "refers to nothing"),
        ("code: x\nargs: " + "[" * 5000 + "]" * 5000, 2, "nested more than 20"),
        ("code: x\nenv:\n\tA: 1", 3, "tabs"),
        ("code: x\nenv:\n\xa0\xa0A: 1", 3, "no-break space"),
        ("```yaml\ncode: x\n```", 1, "Markdown fence"),
        ("code: x\ntimeout: soon", 2, "like 30, 30s"),
        ("code: x\nmemory: 4", 2, "Add a unit"),
        ("code: x\nattempts: 0", 2, "at least 1"),
        ("code: x\nattempts: 2.5", 2, "whole number"),
        ("code: x\nmodule: y", 2, "both `code` and `module`"),
        ("name: x", 1, "nothing says what to run"),
        ("- code: x", 1, "must be a mapping"),
        ("code: x\nenv: [A=1]", 2, "must be a mapping"),
        ("code: x\nfail_if_output: [loss: nan]", 2, "Quote it"),
        ("command: make | tee log", 1, "no shell"),
        ("code: x\npackages: [--index-url=x]", 2, "not a package"),
        ("code: x\nexclude_newer: 05/01/2020", 2, "like 2020-01-05"),
        ("code: x\nexpect: {verdict: passed, type: X}", 2, "a pass has no crash"),
        ("code: x\nedit: {file: ../a, append: b}", 2, "outside the scratch folder"),
        ("code: x\ncwd: .\nedit: {file: a, append: b}", 3, "would change your files"),
        ('code: "a\\0"', 1, "NUL"),
        ("code: x\nname: a\n---\ncode: y\nname: a", 5, "two repros"),
        (b"code: x\n# caf\x81", 2, "Save it as UTF-8"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_refusals_name_the_line_and_the_cure(load, text, line, words):
    with pytest.raises(BadInput) as refusal:
        load(text)
    assert refusal.value.place == f"r.yaml:{line}"
    assert refusal.value.cure
    assert words in str(refusal.value)


def test_a_huge_file_is_refused(load):
    with pytest.raises(BadInput, match="larger than 1 MiB"):
        load("code: x\n#" + "x" * 2**20)


def test_files_go_beside_the_script(load, write):
    for name in ("mes données/é a.py", "mes données/util.py", "data/a.txt", "data/b.txt"):
        write(name, "")
    (repro,) = load("script: mes données\\é a.py\nfiles: [mes données/util.py, data/*.txt]")
    assert repro.steps[0].script == "é a.py"
    assert sorted(repro.files) == ["data/a.txt", "data/b.txt", "util.py", "é a.py"]


def test_a_file_that_a_command_names_is_copied(load, write):
    write("test_io.py", "")
    (repro,) = load("command: pytest -q 'test_io.py::test_read'")
    assert repro.steps[0].command == ("pytest", "-q", "test_io.py::test_read")
    assert list(repro.files) == ["test_io.py"]


def test_a_version_range_survives_a_flow_list(load):
    assert load("code: x\npackages: [numpy>=1.20,<2, six]")[0].packages == ("numpy>=1.20,<2", "six")
    assert load("code: x\npackages: [numpy>=1.20,~=1.26]")[0].packages == ("numpy>=1.20,~=1.26",)


def test_steps_and_edits(load):
    (repro,) = load("""
        steps:
          - code: one
          - script: made.py
            edit: [{file: made.py, write: two}, {file: made.py, prepend: "#", after: [0, 2s]}]
    """)
    assert repro.steps[1].edits == (
        Edit("made.py", write="two"),
        Edit("made.py", prepend="#", after=(0, 2)),
    )


def test_short_forms_of_expect(load, write):
    write("paste.txt", "")
    assert load("code: x\nexpect: flaky")[0].expect.verdict == Verdict.FLAKY
    assert load("code: x\nexpect: 0123456789")[0].expect.signatures == ("0123456789",)
    assert load("code: x\nexpect: paste.txt")[0].expect.log.endswith("paste.txt")


SCRAPS = st.sampled_from(
    ["x", "1", "~", "", "[]", "{}", "[[x]]", "[{a: b}]", "{a: [b, {c: d}]}", "'", "*a", "&a b", "/"]
    + [
        f"{{{key}: {value}}}"
        for key in ("env", "packages", "args")
        for value in ("[[]]", "x", "[]")
    ]
)


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.dictionaries(st.sampled_from(sorted(ReproDocument.model_fields)), SCRAPS, max_size=2))
def test_any_document_loads_or_is_refused(load, keys):
    with contextlib.suppress(BadInput):
        assert load("\n".join(f"{key}: {value}" for key, value in ({"code": "x"} | keys).items()))
