"""A secret stays hidden when something cuts it short, or when it stands inside a string."""

import json
import reprlib
import tarfile
import textwrap

import pytest

from recrash.model.redactor import Redactor

TOKEN = "9f3Kq7Zp2Lm8Xv4Rt6Bn1Wc5Yh0Jd3Gs"
KNOWN = [TOKEN, "0a1b2c3d4e5f60718293a4b5c6d7e8f9", "correct horse battery staple", "swordfishes"]
MARKED_CUTS = [
    lambda secret: f"assert '{secret[:5]}...{secret[-5:]}' == 'other'",
    lambda secret: f"it gave ['a', '{secret[:-4]}...",
    lambda secret: f"{secret[:6]}…",
    lambda secret: f"'{secret[:5]}[22 chars]{secret[-5:]}' != 'other'",
    lambda secret: reprlib.repr(f"{secret} and much more besides, to be left out"),
]
BARE_CUTS = [
    lambda secret: f"starts with {secret[:20]}",
    lambda secret: f"- {secret[-17:]}",
    lambda secret: f"{secret[4:24]} is its middle",
    lambda secret: "\n".join(textwrap.wrap(secret, 16)) if " " not in secret else "",
]


def pieces_left(secret, text, length=5):
    pieces = (secret[at : at + length] for at in range(len(secret) - length + 1))
    return [piece for piece in pieces if piece in text]


def knowing(**variables):
    redactor = Redactor()
    redactor.learn_variables(variables)
    return redactor


@pytest.mark.parametrize("secret", KNOWN)
def test_no_piece_of_a_known_secret_is_left(secret):
    redactor = knowing(DB_PASSWORD=secret)
    for cut in MARKED_CUTS + BARE_CUTS * (len(secret) > 20):
        assert pieces_left(secret, redactor.hide_printed(cut(secret))) == [], cut(secret)


@pytest.mark.parametrize(
    ("form", "piece"),
    [
        ("assert '{}' == ''", "ghp_16C7e42F...292c6912E7710"),
        ("got {}", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIi…"),
        ("postgres://me:{}...", "swordfi"),
        ('password = "{}', "swordfi"),
        ("'password: \"{}…'", "correct horse"),
        ("{}\n", "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0B\nAQEFAASCBKcw"),
    ],
)
def test_nor_of_one_that_only_its_start_gives_away(form, piece):
    assert Redactor().hide_printed(form.format(piece)) == form.format("[hidden]")


def test_a_token_that_starts_as_a_known_one_does_is_hidden_whole():
    known, other = (f"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOi{n}.c2lnbmF0dXJl{n}" for n in ("Ix", "Qz"))
    assert knowing(API_TOKEN=known).hide_values(f"got {other} back") == "got [hidden] back"


def test_words_that_a_secret_happens_to_hold_stay():
    redactor = knowing(
        DB_PASSWORD="password123",
        SECRET_KEY="MyProject2024",
        WEBHOOK_URL=f"https://chat.example.com/{TOKEN}",
    )
    printed = "wrong password at https://chat.example.com/login, or at http://localhost:80..."
    assert redactor.hide_printed(printed) == printed
    code = "from MyProject import password\nprint('pass...', 'Password: required')"
    assert redactor.hide_code(code) == code


@pytest.mark.parametrize(
    "document",
    [
        "db:\n  password: {}\n  host: localhost\n",
        "password: {}",
        "user: me\r\npassword: {}  # for now\r\n",
        "db: {{user: me, password: {}}}",
        "db:\n  password: |\n    {}\n",
        "db:\n  password: '{}'\n  host: \"it's\"",
        "[db]\npassword = {}\n",
        '{{"db": {{"password": "{}"}}}}',
        "<db><password>{}</password></db>",
    ],
)
@pytest.mark.parametrize("written", [repr, json.dumps, lambda text: repr([json.dumps(text)])])
def test_a_password_inside_a_string_is_hidden(document, written):
    before, after = (written(document.format(value)) for value in ("swordfish", "[hidden]"))
    assert Redactor().hide_printed(f"config = {before}") == f"config = {after}"


def test_none_is_in_a_report_or_the_export(recrash, write, tmp_path):
    literal = "Zq81Lw5Xc2Vb7Nm4Ka9Sd6Fg3Hj0Tr8Ye"
    write("test_login.py", f"""
        import os
        def test_login():
            config = "db:\\n  password: correct-horse\\n  host: localhost\\n"
            api_key = "{literal}"
            assert os.environ["API_TOKEN"] == api_key
    """)  # fmt: skip
    recrash.env |= {"API_TOKEN": TOKEN}
    seen = recrash("run", "-n", 1, "--locals", "--", "pytest").stdout + recrash("show", 1).stdout
    assert "host: localhost" in seen and "[hidden]...[hidden]" in seen
    seen += recrash("show", 1, "--format", "json").stdout  # all that is stored of it
    for format in ("html", "markdown", "junit"):
        seen += recrash("report", "--format", format).stdout
    with tarfile.open(tmp_path / recrash.json("export", "--locals")["bundle"]) as archive:
        seen += "".join(archive.extractfile(member).read().decode() for member in archive)
    assert [pieces_left(each, seen, 7) for each in (TOKEN, literal, "ct-horse")] == [[], [], []]
