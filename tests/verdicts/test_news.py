"""A new bug makes news, and an old one does not."""

import pytest


@pytest.fixture
def night(recrash, write):
    def night(code, *flags, **options):
        write("job.py", code)
        return recrash.json("run", "job.py", "-n", 3, *flags, **options)["repros"][0]

    return night


@pytest.mark.parametrize(
    "body",
    ["    assert n != 1\n    assert n != 2", "    n == 1 and {}['label']\n    n == 2 and {}['id']"],
)
def test_a_second_bug_under_one_signature_is_new_and_unacknowledged(recrash, night, body):
    first = night(f"def f(n):\n{body}\nf(1)")
    recrash("acknowledge", first["signatures"][0]["id"])
    assert night(f"# moved down\ndef f(n):\n{body}\nf(1)")["change"] is None
    assert night(f"# moved down\ndef f(n):\n{body}\nf(2)")["change"] == "new"


def test_a_run_by_hand_does_not_use_up_the_news(night):
    night("", "--fail-on", "change")
    assert night("1 / 0")["change"] == "new"
    assert night("1 / 0", "--fail-on", "change")["change"] == "new"
    assert night("1 / 0", "--fail-on", "change")["change"] is None


def test_a_repro_that_is_newly_skipped_or_gone_is_news(recrash, write):
    def changes():
        found = recrash.json("run", "repros", "-n", 1, "--fail-on", "change")
        return {repro["name"]: repro["change"] for repro in found["repros"] if repro["change"]}

    files = [write(f"repros/{name}.yaml", "code: pass") for name in "abc"]
    assert changes() == {}
    files[0].unlink()
    write("repros/b.yaml", "code: pass\nrequires: [no-such-program]")
    assert changes() == {"a": "vanished", "b": "skipped"}
    assert changes() == {}


def test_a_changed_variable_is_named_without_its_value(night):
    code = "import os\nassert os.environ['DATA_ROOT'] == '/data/old'"
    night(code, env={"DATA_ROOT": "/data/old"})
    assert night(code, env={"DATA_ROOT": "/data/new"})["differences"] == ["$DATA_ROOT changed"]


def test_schedule_warns_of_a_variable_that_the_night_will_lack(recrash, write):
    write("job.py", "import os\nos.environ['DATA_ROOT']")
    assert "$DATA_ROOT" in recrash("schedule", "job.py", env={"DATA_ROOT": "/data"}).stderr


def test_a_piped_table_is_not_wrapped(recrash, write):
    name = "a_function_whose_name_is_long_enough_to_pass_column_80"
    write("job.py", f"def {name}(): 1 / 0\n{name}()")
    assert f"ZeroDivisionError in {name}" in recrash("run", "job.py", "-n", 1).stdout


def test_an_ascii_locale_changes_nothing(recrash, write):
    write(
        "a.yaml",
        "code: import os; assert os.environb[b'LABEL'] != b'Zo\\xc3\\xab'\nenv: {LABEL: Zoë}",
    )
    ascii_only = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    output = recrash("run", "a.yaml", "-n", 2, env=ascii_only).stdout
    assert "2/2" in output and "\N{EN DASH}100)" in output


def test_markdown_fits_a_comment_and_html_says_what_was_expected(recrash, write):
    for n in range(30):
        write(
            f"repros/r{n}.yaml",
            f"code: |\n  class E{n}(Exception): pass\n  raise E{n}('x ' * 4000)",
        )
    assert len(recrash("run", "repros", "-n", 1, "--format", "markdown").stdout) < 65_536
    assert (
        ">expected<" in recrash("run", "repros/r1.yaml", "-n", 1, "--format", "html").stdout.lower()
    )
