"""Fails about half the time. The guide to flaky tests finds out why."""


def label_ids(names):
    return {name: number for number, name in enumerate(list(set(names)))}


def test_every_name_has_an_id():
    assert len(label_ids(["cat", "dog", "cat"])) == 2


def test_ids_match_the_checkpoint():
    assert label_ids(["cat", "dog", "cat"]) == {"cat": 0, "dog": 1}
