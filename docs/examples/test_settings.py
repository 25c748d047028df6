"""Passes as it is written, and fails in another order. The page on test suites finds out why."""

import os


def greeting():
    return "Hej" if os.environ.get("GREETING_LANGUAGE") == "sv" else "Hello"


def test_default_greeting():
    assert greeting() == "Hello"


def test_swedish_greeting():
    os.environ["GREETING_LANGUAGE"] = "sv"
    assert greeting() == "Hej"
