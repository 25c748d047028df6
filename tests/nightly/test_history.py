import shutil

import pytest


@pytest.fixture
def nights(recrash, write):
    """Passes, fails twice, passes. Returns the signature's id."""
    for code in ("pass", "1 / 0", "1 / 0", "pass"):
        write("train.py", code)
        recrash("run", "train.py", "-n", 2)
    return recrash.json("report", 2)["repros"][0]["signatures"][0]["id"]


def failures(trend):
    return [(point["run"], point["failures"]) for point in trend["points"]]


def test_history_of_a_repro_a_signature_and_everything(recrash, nights):
    for subject in (["train"], [nights[:5]], []):
        history = recrash.json("history", *subject, code=0)
        (trend,), (seen,) = history["repros"], history["signatures"]
        assert failures(trend) == [(1, 0), (2, 2), (3, 2), (4, 0)]
        assert (seen["first_seen"]["run"], seen["last_seen"]["run"], seen["count"]) == (2, 3, 4)
    assert [(run["id"], run["changes"]) for run in history["runs"]][:2] == [(1, 0), (2, 1)]
    assert trend["points"][1]["rate"] == recrash.json("report", 2)["repros"][0]["rate"]
    assert "·██·" in recrash("history").stdout

    brief = recrash("history", "train", "--last", 1).stdout
    assert "the last 1 of 4 runs" in brief
    assert "what else changed: file train.py changed" in brief
    assert "(run 2)" in brief


def test_a_signature_counts_only_its_own_failures(recrash, write):
    for code in ("1 / 0", "{}[0]"):
        write("train.py", code)
        run = recrash.json("run", "train.py", "-n", 1)
    history = recrash.json("history", run["repros"][0]["signatures"][0]["id"])
    assert failures(history["repros"][0]) == [(1, 0), (2, 1)]


def test_warm_and_fresh_runs_are_kept_apart(recrash, write):
    write("train.py", "1 / 0")
    for flags in ([], ["--warm"], []):
        recrash("run", "train.py", "-n", 2, *flags)
    history = recrash.json("history", "train")
    assert {trend["warm"]: failures(trend) for trend in history["repros"]} == {
        False: [(1, 2), (3, 2)],
        True: [(2, 2)],
    }
    assert {seen["warm"]: seen["count"] for seen in history["signatures"]} == {False: 4, True: 2}


def test_a_moved_repro_is_one_trend_and_namesakes_are_two(recrash, write, tmp_path):
    write("a/check.py", "pass")
    write("b/check.py", "1 / 0")
    recrash("run", "a/check.py", "-n", 1)
    recrash("run", "b/check.py", "-n", 1)
    shutil.copytree(tmp_path / "a", tmp_path / "c")
    recrash("run", "c/check.py", "-n", 1)
    trends = recrash.json("history", "check")["repros"]
    assert list(map(failures, trends)) == [[(1, 0), (3, 0)], [(2, 1)]]


def test_a_variant_is_chosen_by_its_label(recrash, write):
    write("m.yaml", "{code: pass, matrix: {env: {A: [1, 2]}}}")
    variant = recrash.json("run", "m.yaml", "-n", 1)["repros"][1]["variant"]
    assert len(recrash.json("history", "m")["repros"]) == 2
    assert [t["variant"] for t in recrash.json("history", f"m[{variant}]")["repros"]] == [variant]
    unknown = recrash("history", "'; DROP TABLE runs")
    assert (unknown.returncode, "or signature is called" in unknown.stderr) == (2, True)


def test_an_acknowledgement_is_shown_until_it_is_removed(recrash, write):
    write("train.py", "1 / 0")
    signature = recrash.json("run", "train.py", "-n", 1)["repros"][0]["signatures"][0]["id"]
    link, secret = "https://example.com/12", {"API_TOKEN": "hunter2hunter2"}
    recrash("acknowledge", signature[:6], "--note", "upstream hunter2hunter2", env=secret)
    recrash("acknowledge", signature, "--link", link)
    for command in (["history"], ["report"], ["report", "--format", "html"]):
        text = recrash(*command).stdout
        assert "upstream [hidden]" in text
        assert link in text
    assert recrash("acknowledge", signature, "--link", "javascript:x").returncode == 2
    assert recrash("acknowledge", "no-such").returncode == 2
    recrash("acknowledge", signature, "--remove")
    assert recrash.json("history")["signatures"][0]["acknowledgement"] is None
