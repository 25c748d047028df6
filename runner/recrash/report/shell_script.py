"""A bundle's run.sh: the repro in POSIX shell, for those without recrash."""

import re
import shlex
from collections.abc import Iterator, Sequence

from recrash.factors import surroundings_for
from recrash.model.crash import Crash, Kind
from recrash.model.job import Surroundings
from recrash.model.repro import Edit, Repro, Step

_NOT_STARTED = "'No module named|cannot open shared object'"
_OPENING = """\
#!/bin/sh
# Runs the repro until it fails:  sh run.sh [ATTEMPTS]
# Exits with 1 if an attempt failed as reported, 0 if none failed, and otherwise with 2.
# PYTHON names the interpreter to start from.
here=$(CDPATH= cd -- "$(dirname -- "$0")" && pwd)
work=$(mktemp -d) || exit 2
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
log=$work/log
give_up() {{ echo "run.sh: $1" >&2; exit 2; }}

if [ -z "$PYTHON" ]; then
    PYTHON=python{version}
    "$PYTHON" -c '' 2>/dev/null || PYTHON=python3
fi
"$PYTHON" -V 2>&1 | grep -qF ' {version}.' || echo "run.sh: it was seen on Python {version}" >&2
"""
_WITHOUT_PACKAGES = """\
"$PYTHON" -m venv --without-pip "$work/venv" || give_up "cannot make an environment"
"""
_WITH_PACKAGES = """\
"$PYTHON" -m venv "$work/venv" || give_up "cannot make an environment"
(cd "$here" && "$work/venv/bin/python" -m pip install --quiet --no-deps -r requirements.txt) ||
    give_up "cannot install requirements.txt"
"""
_STAGE = """\
PATH=$work/venv/bin:$PATH
mkdir "$work/stage"
[ ! -d "$here/files" ] || cp -R "$here/files/." "$work/stage"
"""
_LIMIT = """\
limited() {{
    if command -v timeout >/dev/null; then timeout --foreground -k 5 {seconds:g} "$@"; else "$@"; fi
}}
"""
_EDIT = """\
edit() {
    python -c '
import os, sys
path, how, text, new = sys.argv[1:]
old = "" if how == "write" else open(path).read()
edited = {"prepend": text + old, "append": old + text, "write": text}.get(how)
os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
open(path, "w").write(old.replace(text, new) if edited is None else edited)' "$@"
}
await() {
    until grep -qF -e "$1" "$log"; do
        [ ! -e "$work/ended" ] && [ -e "$log" ] || return 1
        sleep 0.02
    done
}
"""
_LOOP = """\
attempts=${{1:-{attempts}}}
number=1
others=0
while [ "$number" -le "$attempts" ]; do
    rm -rf "$work/scratch" && cp -R "$work/stage" "$work/scratch" && : >"$log"
    (cd "$work/scratch" && attempt) </dev/null >>"$log" 2>&1
    status=$?
    if {is_the_failure}; then
        cat "$log"
        echo "run.sh: attempt $number failed, with exit status $status" >&2
        exit 1
    fi
    if [ "$status" -ne 0 ]; then
        cp "$log" "$work/other"
        others=$((others + 1))
    fi
    number=$((number + 1))
done
if [ "$others" -ne 0 ]; then
    cat "$work/other"
    give_up "$others of $attempts attempts failed, but none in the way that was reported"
fi
echo "run.sh: no failure in $attempts attempts" >&2
"""


def render_shell_script(repro: Repro, has_packages: bool, failures: Sequence[Crash]) -> str:
    tests = dict.fromkeys(map(_failure_condition, failures))
    has_edits = any(step.edits for step in repro.steps)
    steps = "".join(f"    {line}\n" for step in repro.steps for line in _step(step))
    parts = (
        _OPENING.format(version=re.sub(r"[^\w.]", "", repro.python or "3"))
        + (_WITH_PACKAGES if has_packages else _WITHOUT_PACKAGES)
        + _STAGE,
        "".join(f"{line}\n" for line in _preparations(repro)),
        _LIMIT.format(seconds=repro.timeout or 0) + (_EDIT if has_edits else ""),
        f"attempt() {{\n{steps}}}\n",
        _LOOP.format(
            attempts=repro.attempts or 1,
            is_the_failure=" ||\n        ".join(tests),
        ),
    )
    return "\n".join(filter(None, parts))


def _failure_condition(crash: Crash) -> str:
    """Return a shell condition that holds for an attempt which fails this way."""
    tests = []
    words = [_constant_prefix(crash.message or "")]
    if crash.kind is Kind.TIMEOUT and crash.exit_code is None:
        return '{ [ "$status" -eq 124 ] || [ "$status" -eq 137 ]; }'
    if crash.kind is Kind.SIGNAL and crash.exit_code is None and crash.signal:
        name = shlex.quote(crash.signal.removeprefix("SIG"))
        return f'{{ [ "$status" -gt 128 ] && [ "$(kill -l "$status" 2>/dev/null)" = {name} ]; }}'
    if crash.kind is Kind.EXCEPTION:
        words.append((crash.type or "").rpartition(".")[2])
    if crash.exit_code:
        tests.append(f'[ "$status" -eq {crash.exit_code} ]')
    if crash.kind is Kind.SIGNAL or (crash.kind is Kind.MEMORY and not crash.type):
        words = []  # recrash wrote this message, so the output lacks it
    tests += [f'grep -qF -e {shlex.quote(text)} "$log"' for text in words if text]
    if not any(words):
        tests += ['[ "$status" -ne 0 ]', f'! grep -qE {_NOT_STARTED} "$log"']
    return f"{{ {' && '.join(tests)}; }}"


def _constant_prefix(message: str) -> str:
    """Return a message up to its first number, path or quoted value, which may vary."""
    found = re.match(r"[A-Za-z_ ,:;-]{4,60}", message)
    text = found[0] if found else ""
    return (text if text == message else text.rpartition(" ")[0]).strip()


def _preparations(repro: Repro) -> Iterator[str]:
    variables = {**repro.env, **surroundings_for(repro.factors).env}
    if any(edit.on_output for step in repro.steps for edit in step.edits):
        variables["PYTHONUNBUFFERED"] = "1"
    # Given to each command, so that no name can collide with one of this script's own.
    assignments = [shlex.quote(f"{name}={value}") for name, value in variables.items()]
    yield f'with_env() {{ {" ".join(["limited", "env", *assignments])} "$@"; }}'
    for name, setting in repro.factors.items():
        asked = surroundings_for({name: setting})
        if asked != Surroundings(env=asked.env):
            warning = f"run.sh: only recrash can apply {name}, so a failure may be rarer here"
            yield f"echo {shlex.quote(warning)} >&2"
    for command in repro.setup:
        line = " ".join(["env", *assignments, shlex.join(command)])
        yield f'(cd "$work/stage" && {line}) || give_up "setup failed"'


def _step(step: Step) -> Iterator[str]:
    timed = [edit for edit in step.edits if edit.on_output or edit.after]
    if timed:
        yield 'rm -f "$work/ended"'
    yield from map(_edit, step.edits)
    script = step.script and re.sub("^-", "./-", step.script)
    program = step.command or ("python", *([script] if script else ["-m", step.module or ""]))
    if step.code is not None:
        yield f"printf %s {shlex.quote(step.code)} >inline-code.py"
        program = ("python", "inline-code.py")
    line = f"with_env {shlex.join([*program, *step.args])}"
    if not timed:
        yield f"{line} || return"
        return
    yield from (
        line,
        "status=$?",
        ': >"$work/ended"',
        "wait",
        "[ $status -eq 0 ] || return $status",
    )


def _edit(edit: Edit) -> str:
    changes = {"prepend": edit.prepend, "append": edit.append, "write": edit.write}
    given = [(how, text, "") for how, text in changes.items() if text is not None]
    change = ("replace", *edit.replace) if edit.replace else given[0]
    line = shlex.join(["edit", edit.file, *change])
    if edit.on_output:
        return f"{{ await {shlex.quote(edit.on_output)} && {line}; }} &"
    if edit.after:
        delay = f"import random, time; time.sleep(random.uniform{tuple(edit.after)})"
        return f"{{ python -c {shlex.quote(delay)} && {line}; }} &"
    return line
