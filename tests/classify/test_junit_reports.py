"""The elements here are in the forms that pytest, its rerun plugins and xmlrunner write."""

import gzip
import random
import subprocess
import sys

import pytest

from recrash.model.logs import Classification
from recrash.parse.junit import JUnitReport, Try
from recrash.signature import Signer
from recrash.triage.ci_reports import CiReports

FAILURE = """<failure type="KeyError" message="'cake'"><![CDATA[Traceback (most recent call last):
  File "cart.py", line 2, in price
KeyError: 'cake'
]]></failure>"""
TEARDOWN = '<error message="failed on teardown with &quot;OSError: open&quot;"/>'


def case(name, body="", owner="shop.Cart"):
    return f'<testcase classname="{owner}" name="{name}">{body}</testcase>\n'


def suite(*cases, tests=None, day=None):
    time = f' timestamp="2026-01-{day:02}T10:00:00"' if day else ""
    return f'<testsuite tests="{tests or len(cases)}"{time}>\n{"".join(cases)}</testsuite>'


def counts(result):
    return {
        test["id"].rpartition("::")[2]: (test["failures"], test["attempts"], test["verdict"])
        for test in result["tests"]
    }


def test_pytests_report_has_the_signature_of_its_output(recrash, write, tmp_path):
    write("cart.py", "def price(item):\n    return {}[item]")
    tests = "".join(f"def test_{name}():\n    price('{name}')\n" for name in ("cake", "pie"))
    write("test_cart.py", f"from cart import price\n{tests}def test_tea():\n    pass\n")
    command = [sys.executable, "-m", "pytest", "--junitxml", "ci/1/report.xml"]
    done = subprocess.run(command, cwd=tmp_path, env=recrash.env, capture_output=True)
    (tmp_path / "job.log").write_bytes(done.stdout)
    write("ci/1/coverage.xml", "<coverage/>")
    result = recrash.json("classify", "ci", "job.log")
    report, log = result["logs"]
    assert (report["junit"]["tests"], report["junit"]["failed"], log["junit"]) == (3, 2, None)
    assert result["test_groups"] == [
        log["signature"] | {"tests": ["test_cart::test_cake", "test_cart::test_pie"]}
    ]
    for format in ("table", "markdown"):
        text = recrash("classify", "ci", "job.log", "--format", format).stdout
        assert "2 tests failed, of 3 results in 1 report" in text and "job.log" in text


def test_each_try_counts_once(recrash):
    flaky = '<flakyFailure type="java.io.IOException" message="reset"><stackTrace/></flakyFailure>'
    report = suite(
        *(case("rerun"), case("rerun")),
        *(case("twice"), case("twice", FAILURE), case("twice", TEARDOWN)),
        *(case("test_sum (n=1)", FAILURE), case("test_sum (n=2)", FAILURE)),
        *(case("surefire", flaky), case("skipped", "<skipped/>"), case("sound")),
        tests=7,
    )
    result = recrash.json("classify", "-", input=report)
    assert counts(result) == {
        "rerun": (1, 2, "flaky"),
        "twice": (2, 2, "failing"),
        "test_sum": (1, 1, "failing"),
        "surefire": (1, 2, "flaky"),
    }
    titles = [[each["title"] for each in test["signatures"]] for test in result["tests"]]
    assert titles == [["KeyError in price"], [], ["IOException: reset"], ["KeyError in price"]]


def test_a_test_that_is_listed_and_counted_twice_was_not_rerun(recrash):
    assert recrash.json("classify", "-", input=suite(case("a"), case("a")))["tests"] == []


@pytest.mark.parametrize("is_timed", [True, False])
def test_the_order_of_runs_tells_broken_from_flaky(recrash, write, is_timed):
    days = range(1, 21)
    failing = {"broken": days[-5:], "flaky": (3, 9, 20), "new": (20,), "fixed": days[4:12]}
    path = {day: f"ci/run-{21 - day if is_timed else day}.xml" for day in days}
    for day in days:
        cases = [case(name, FAILURE * (day in when)) for name, when in failing.items()]
        till = (
            case("setUpClass (shop.Till)", FAILURE, "") if day == 7 else case("a", "", "shop.Till")
        )
        write(path[day], suite(*cases, till, day=is_timed and day))
    result = recrash.json("classify", "ci")
    assert counts(result) == {
        "fixed": (8, 20, "fixed"),
        "broken": (5, 20, "broken"),
        "flaky": (3, 20, "flaky"),
        "new": (1, 20, "undecided"),
        "setUpClass (shop.Till)": (1, 20, "flaky"),
    }
    assert [test["since"] for test in result["tests"][:3]] == [path[13], path[16], None]
    assert f"has failed in every run since {path[16]}." in recrash("classify", "ci").stdout


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.8])
def test_a_steady_flake_is_seldom_called_broken_or_fixed(rate):
    chance, verdicts = random.Random(1), []
    for _ in range(1000):
        reports = CiReports(Signer())
        for run in range(14):
            reports.add(str(run), JUnitReport({"a": [Try(chance.random() < rate)]}))
        verdicts += [test.verdict for test in reports.added_to(Classification((), (), 0)).tests]
    assert max(verdicts.count("broken"), verdicts.count("fixed")) <= 5 < verdicts.count("flaky")


def test_a_damaged_file_gives_what_it_holds_and_says_so(recrash, write, tmp_path):
    whole = suite(case("a", FAILURE), *(case(f"test{n}") for n in range(500)), case("b", FAILURE))
    write("ci/1.xml", whole[:-40])
    (tmp_path / "ci/2.xml.gz").write_bytes(gzip.compress(whole.encode())[:-100])
    write("ci/3.xml", whole.replace("test9", "\x1b"))
    write("ci/4.xml", "")
    write("ci/5.xml", '<!DOCTYPE testsuite [<!ENTITY e "c">]>' + suite(case("&e;", FAILURE)))
    result = recrash.json("classify", "ci", code=0)
    assert counts(result) == {"a": (3, 3, "failing")}
    said = ("cut short", "cut short", "not valid XML", "cut short", "entities are not expanded")
    remarks = recrash("classify", "ci").stdout.splitlines()[-5:]
    assert all(words in remark for words, remark in zip(said, remarks, strict=True))
    assert recrash("classify", "ci/4.xml").stdout.startswith("No test's result was found")
