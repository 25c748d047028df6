"""Recognises secrets: by a variable's name, by where a value stands in a text, or by its shape."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from recrash.model.patterns import regex

HIDDEN = "[hidden]"

_SURE_NAME = regex(
    r"(PASSWORD|PASSWD|PASSPHRASE|SECRET|CREDENTIALS?|COOKIE|WEBHOOK(_URL)?|AUTHORIZATION"
    r"|(API|ACCESS|SECRET|PRIVATE|SIGNING|ENCRYPTION|LICENSE|MASTER|ACCOUNT|AUTH)_?KEY"
    r"|(API|ACCESS|AUTH|BEARER|REFRESH|SESSION|BOT|HF|GITHUB)_?TOKEN|._(PASS|PWD|PAT|DSN))_?\d*$",
    re.IGNORECASE,
)
# In code, a `token` is more often a word of a text. A variable or an option with such a name holds
# a secret, unless it is one of a tokenizer's special tokens.
_TOKEN_NAME = regex(r"(?i)(?!(.*_)?(PAD|EOS|BOS|UNK|SEP|CLS|MASK|STOP|START|END)_).*TOKEN\d*$")
# These hold a secret or a plain setting: SORT_KEY=date. Terraform takes any input as a TF_VAR_.
_DOUBTFUL_NAME = regex(
    r"(TOKEN|SECRET|PASSWORD|CREDENTIAL|WEBHOOK)S?(\d*$|_)|(^|_)(KEY|PASS|PAT|AUTH|DSN)S?(\d*$|_)"
    r"|^TF_VAR_",
    re.IGNORECASE,
)
# Named like secrets, but they count things, or say where a secret is kept.
_HARMLESS_NAME = regex(
    r"(^|_)(MAX|MIN|NUM|NO|USE)_|_(SOCK|FILE|PATH|DIR|LEN|LENGTH|SIZE|COUNT)$", re.IGNORECASE
)
# Switches, and the stand-in passwords of test setups.
_ORDINARY = frozenset(
    {
        *("true", "false", "none", "null", "test", "tests", "testing", "dummy", "fake", "example"),
        *("root", "admin", "user", "guest", "local", "default", "password", "secret", "token"),
        *("postgres", "mysql", "redis", "mongo", "python"),
    }
)
_SHORTEST = 4  # anything shorter would be found all over harmless text
_PLAIN_WORD = regex(r"[A-Z]?[a-z]{1,11}|[A-Z]{1,11}|\d{1,7}")
_RANDOM_PART = regex(
    r"(?=[A-Za-z\d]{8})[A-Za-z\d]*(\d[A-Za-z]+\d|[A-Za-z]\d{3}|([a-z][A-Z]{2}|[A-Z][a-z][A-Z]))"
    r"|[A-Za-z\d]{20}"
)
# A variable, a format field, a call or an attribute, in the place where a value would stand.
_NO_LITERAL = regex(r"[$%{<]|\[hidden|\*+$|[\w.]+[(\[]|(self|args|os|config|settings)\.")

_MAY_HOLD_ONE = regex(r"pass|pwd|secret|token|key|auth|bearer|credential|cookie|sig")
_BY_SHAPE = regex(
    r"(?<![\w-])(?:(?:gh[pousr]_|github_pat_|hf_|glpat-|xox[abp]-|sk-|pypi-)"
    r"(?=[\w-]{0,80}[A-Z\d])(?![a-z_\d-]{0,80}[_-][a-z]+[_-])[\w-]{24,}+"
    r"|A[KS]IA[A-Z\d]{16}\b|AIza[\w-]{35}"
    r"|eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+"  # a JWT
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^-]++-----END [A-Z ]{0,20}PRIVATE KEY-----"
    # The same, cut short.
    r"|(?:gh[pousr]_|github_pat_|hf_|glpat-|xox[abp]-|sk-|pypi-|A[KS]IA|AIza|eyJ)"
    r"(?=[\w-]{0,80}[A-Z\d])(?:[\w-]|\.(?!\.\.)){4,}+(?:\.\.\.|…)(?:[\w-]|\.\b)*+"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:\s*+[A-Za-z\d+/=]{8,}+)++)"
)
_SHAPE_STARTS = (
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "hf_", "glpat-", "xox", "sk-"),
    *("pypi-", "AKIA", "ASIA", "AIza", "eyJ", "PRIVATE KEY"),
)
_IN_A_URL = regex(
    r"://(?:[^/\s:@]{0,200}+:([^/\s]{1,200})@|([\w%-]{12,200})@"
    r"|[^/\s:@]{0,200}+:((?!\d++(?:\.\.\.|…))[^/\s@'\"]{1,200}?)(?:\.\.\.|…)"  # cut before its @
    r"|(?:hooks\.slack\.com/\w+|discord(?:app)?\.com/api/webhooks)/([\w/-]{12,}))"
)
_IN_A_QUERY = regex(r"(?i)[?&]([\w-]{0,40}(?:key|token|secret|sig|signature))=([\w%.+/~-]{8,})")
_IN_A_HEADER = regex(
    r"""(?i:authorization["']?\]?[ \t]*[:=,][ \t]*[bf]?["']?(?:bearer|basic|token) +)"""
    r"([\w.+/=~-]+)"
    r"|\bBearer +((?=[\w.+/=~-]{16}|[A-Za-z]{0,15}\d)[\w.+/=~-]{8,})"
)
_QUOTED = (
    r"""(?:"(?P<double>[^"\n]{1,500})"|'(?P<single>[^'\n]{1,500})'"""
    r"""|["'](?P<unclosed>\w[^"'\n]{0,500}?(?=\.\.\.|…)|\w[^\s"']{0,500}+\Z))"""
)
_OPTION = regex(
    rf"""(?<![\w-])--(?P<name>[\w-]{{3,60}}+)"""
    rf"""(?:(?:[ =]|["'], *){_QUOTED}|[ =](?P<bare>[^\s"'-][^\s"']*))"""
)
_GIVEN = regex(
    r"""(?<![\w-])(?P<name>[A-Za-z_][\w-]{2,60}+)"""
    rf"""(?:["']?\]?[ \t]*(?::[ \t]*str *=|[:=]|(?<=[A-Z]["']),)[ \t]*[br]?{_QUOTED}"""
    r"""|=(?P<bare>[^\s"'&;,)\\=]+)"""
    r"""|(?:[ \t]*:[ \t]+| = )(?P<rest>[^\s"']+)(?:[ \t\r]*$|[ \t]+#))""",
    re.MULTILINE,
)
# Forms that are settings in a program's data, but would be prose or types in its code.
_IN_DATA = (
    regex(r"""[{,] *(?P<name>[A-Za-z_][\w-]{2,60}+): +(?P<flow>[^\s"',{}]++)(?= *[,}])"""),
    regex(r"<(?P<name>[A-Za-z_][\w-]{2,60}+)>(?P<element>[^<\n]{1,500}+)</"),
)
_IN_A_DOCUMENT = regex(
    r"""(?m)^[ \t-]*+(?P<name>[A-Za-z_][\w-]{2,60}+)[ \t]*+[:=]"""
    r"""(?:[ \t]*+[|>][+-]?\n)?[ \t]*+(?P<words>[^\s"']\S*+(?:[ \t]++[^\s#]\S*+)*+)"""
)
# One line's string as repr() and JSON write it, perhaps with its end cut off.
_STRING = regex(r"""(?<!\w)[bfru]?(?:"((?:[^"\\\n]|\\.)*+)"?|'((?:[^'\\\n]|\\.)*+)'?)""")
_ESCAPE = regex(r"""\\([nrt"'\\])""")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_DEEPEST_STRING = 3
_PYTHON_TEXT = regex(
    r'''#.*|"""(?s:.*?)"""|\'\'\'(?s:.*?)\'\'\'|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+\''''
)


class Found(NamedTuple):
    start: int
    end: int
    name: str  # what it was given as, spelled like a variable


def is_secret(name: str, value: str, in_code: bool = False) -> bool:
    """Tell whether a variable, an option or a name in code holds a secret."""
    name = name.replace("-", "_")
    if len(value) < _SHORTEST or value.lower() in _ORDINARY or _HARMLESS_NAME.search(name):
        return False
    if _SURE_NAME.search(name) or (not in_code and _TOKEN_NAME.match(name)):
        return not value.startswith(("/", "~/", "./")) or "/" not in value[2:] or is_random(value)
    return bool(_DOUBTFUL_NAME.search(name)) and is_random(value)


def is_plain_word(value: str) -> bool:
    """Tell whether a value could as well be a word of the code, or a part of a name."""
    return bool(_PLAIN_WORD.fullmatch(value))


def secrets_in(text: str, is_python: bool = False, is_printed: bool = False) -> list[Found]:
    """Return the secrets that are recognised in a text, in order, and none within another.

    In Python source, only literals can be secrets. In what a program printed, where hiding too
    much breaks nothing, more forms count.
    """
    kept: list[Found] = []
    candidates = (*_candidates(text, is_python, is_printed), *_in_strings(text, is_printed))
    for found in sorted(candidates, key=lambda each: (each.start, -each.end)):
        value = text[found.start : found.end]
        is_literal = value.lower() not in _ORDINARY and not _NO_LITERAL.match(value)
        if is_literal and not (kept and found.start < kept[-1].end):
            kept.append(found)
    return kept


def is_random(value: str) -> bool:
    """Tell whether a part of a value looks generated, and not like words."""
    is_path = value.startswith(("/", "~/", "./")) and bool(re.search(r"\.\w{1,5}$|/[a-z]+/", value))
    return not is_path and bool(_RANDOM_PART.search(value[:200]))


def _in_strings(text: str, is_printed: bool, depth: int = 0) -> Iterator[Found]:
    """Yield the secrets in each quoted string, read as the text it holds, such as YAML."""
    if depth == _DEEPEST_STRING or not (is_printed or "\\" in text) or not _may_hold_one(text):
        return
    for string in _STRING.finditer(text):
        start, end = string.span(string.lastindex or 0)
        written = text[start:end]
        if not (("\\" in written or (is_printed and ":" in written)) and _may_hold_one(written)):
            continue
        inner = _ESCAPE.sub(lambda escape: _ESCAPED.get(escape[1], escape[1]), written)
        found = [*_candidates(inner, False, is_printed), *_in_strings(inner, is_printed, depth + 1)]
        if is_printed and "\n" in inner:
            found += _named_secrets(_IN_A_DOCUMENT, inner, 0, len(inner), in_code=True)
        # Each escape before a place has moved it by one.
        escapes = [each.start() - n for n, each in enumerate(_ESCAPE.finditer(written))]
        for *span, name in found:
            first, last = (start + at + bisect_left(escapes, at) for at in span)
            yield Found(first, last, name)


def _may_hold_one(text: str) -> bool:
    return bool(_MAY_HOLD_ONE.search(text.lower())) or any(s in text for s in _SHAPE_STARTS)


def _candidates(text: str, is_python: bool, is_printed: bool) -> Iterator[Found]:
    if any(start in text for start in _SHAPE_STARTS):
        yield from (Found(*found.span(), "TOKEN") for found in _BY_SHAPE.finditer(text))
    for found in _IN_A_URL.finditer(text) if "://" in text else ():
        yield Found(*found.span(found.lastindex or 0), "PASSWORD")
    if not _MAY_HOLD_ONE.search(text.lower()):
        return
    for found in _IN_A_HEADER.finditer(text):
        yield Found(*found.span(found.lastindex or 0), "TOKEN")
    for found in _IN_A_QUERY.finditer(text):
        if is_secret(found[1], found[2]) or is_random(found[2]):
            yield Found(*found.span(2), _as_variable(found[1]))
    yield from _named_secrets(_OPTION, text, 0, len(text), in_code=False)
    yield from _named_secrets(_GIVEN, text, 0, len(text), in_code=True, only_quoted=is_python)
    for form in _IN_DATA if is_printed else ():
        yield from _named_secrets(form, text, 0, len(text), in_code=True)
    for literal in _PYTHON_TEXT.finditer(text) if is_python else ():
        yield from _named_secrets(_GIVEN, text, *literal.span(), in_code=True)


def _named_secrets(
    pattern: re.Pattern[str],
    text: str,
    start: int,
    end: int,
    in_code: bool,
    only_quoted: bool = False,
) -> Iterator[Found]:
    """Yield the secrets that are given as the value of a name.

    After a match that is no secret, the search goes on from its value, which may hold one.
    """
    while found := pattern.search(text, start, end):
        name, part = found["name"], found.lastgroup or ""
        value, start = found[part], found.end("name")
        if part == "rest" and text[text.rfind("\n", 0, found.start()) + 1 : found.start()].strip(
            " \t-#"
        ):
            continue  # in the middle of a sentence
        # ODBC's word for a password. In capitals, it is the shell's current folder.
        is_password = name.lower() == "pwd" and not value.startswith("/")
        is_given = is_password or is_secret(name, value, in_code)
        # As in `password=password`, or a prompt.
        is_a_name = bool(_SURE_NAME.search(value.rstrip(": "))) and not re.search(r"[\d-]", value)
        if value.lower().startswith(("bearer ", "basic ", "token ")):
            continue  # a header, of which only the rest is secret
        if (
            is_given
            and not is_a_name
            and (part in ("double", "single", "unclosed") or not only_quoted)
        ):
            yield Found(*found.span(part), _as_variable(name))
            start = found.end()


def _as_variable(name: str) -> str:
    return name.strip("-").replace("-", "_").upper()
