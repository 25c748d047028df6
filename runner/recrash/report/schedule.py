"""A schedule in the words of each scheduler, and how to install it there."""

import json
import os
import plistlib
import re
import shlex
from collections.abc import Callable
from typing import NamedTuple

from recrash.model.errors import BadInput
from recrash.model.schedule import UNKNOWN_SOURCE, Schedule

_LONGEST_CRON_COMMAND = 998  # Vixie cron and its heirs refuse, or cut, a longer one


class Rendered(NamedTuple):
    text: str
    advice: str


def render_schedule(schedule: Schedule, scheduler: str) -> Rendered:
    for word in (schedule.folder, *schedule.command, *schedule.variables.values()):
        if not word.isprintable():
            cure = "Rename it, or put the command in a script and schedule that."
            raise BadInput(f"{word!r} holds a character that a schedule cannot", cure)
    return _SCHEDULERS[scheduler](schedule)


def _cron(schedule: Schedule) -> Rendered:
    settings = [f"{name}={_cron_word(value)}" for name, value in schedule.variables.items()]
    words = ["cd", _cron_word(schedule.folder), "&&", *settings, *map(_cron_word, schedule.command)]
    command = " ".join(words)
    if (length := len(command.encode())) > _LONGEST_CRON_COMMAND:
        raise BadInput(
            f"the command takes {length} bytes, and cron reads {_LONGEST_CRON_COMMAND}",
            "Run this again with a shorter PATH or fewer targets, or use --format systemd.",
        )
    advice = "Add this line with `crontab -e`. Cron mails what it prints to you, or to MAILTO."
    return Rendered(
        f"{schedule.minute} {schedule.hour} * * * {command}",
        advice + _secrets_advice(schedule, "as NAME=value lines above it"),
    )


def _cron_word(word: str) -> str:
    """Quote a word for a crontab.

    Cron reads a bare % as a newline, and only some crons halve two backslashes in a row.
    """
    pieces = (piece and shlex.quote(piece).replace("\\", "\\''") for piece in word.split("%"))
    return "\\%".join(pieces) or "''"


def _systemd(schedule: Schedule) -> Rendered:
    name, command = schedule.name, schedule.command
    if re.search(r"""["'\\$]""", command[0]):  # systemd refuses these in a program's own path
        command = ("/usr/bin/env", *command)
    secrets = f".config/{name}.env"
    lines = [
        f"# ~/.config/systemd/user/{name}.service",
        "[Unit]",
        f"Description={name}",
        "",
        "[Service]",
        "Type=oneshot",
        # It takes no quotes. The slash keeps a final space or backslash from being syntax.
        f"WorkingDirectory={os.path.join(schedule.folder, '').replace('%', '%%')}",
        *(f"Environment={_systemd_word(f'{k}={v}')}" for k, v in schedule.variables.items()),
        *([f"EnvironmentFile=-%h/{secrets}"] if schedule.secrets else []),
        "ExecStart=" + " ".join(_systemd_word(word).replace("$", "$$") for word in command),
        # Only recrash is told to stop, so that it does not count its attempts' deaths as failures.
        "KillMode=mixed",
        # By default, one attempt that the kernel kills for its memory would stop the whole run.
        "OOMPolicy=continue",
        "",
        f"# ~/.config/systemd/user/{name}.timer",
        "[Unit]",
        f"Description={name}, every night",
        "",
        "[Timer]",
        f"OnCalendar=*-*-* {schedule.hour:02}:{schedule.minute:02}:00",
        "Persistent=true",
        "",
        "[Install]",
        "WantedBy=timers.target",
    ]
    advice = (
        f"Save these two files, then: systemctl --user enable --now {name}.timer\n"
        "So that it runs while you are logged out: loginctl enable-linger"
    )
    return Rendered("\n".join(lines), advice + _secrets_advice(schedule, f"in ~/{secrets}"))


def _systemd_word(word: str) -> str:
    if re.fullmatch(r"[\w/.:=+,-]+", word, re.ASCII):
        return word
    return '"' + re.sub(r'["\\]', r"\\\g<0>", word).replace("%", "%%") + '"'


def _launchd(schedule: Schedule) -> Rendered:
    # Not in the store's folder, which launchd would need before the first run has made it.
    log = os.path.expanduser(f"~/Library/Logs/{schedule.name}.log")
    job = {
        "Label": schedule.name,
        "ProgramArguments": list(schedule.command),
        "WorkingDirectory": schedule.folder,
        "EnvironmentVariables": dict(schedule.variables),
        "StartCalendarInterval": {"Hour": schedule.hour, "Minute": schedule.minute},
        # Any other type is throttled, which would move timeouts and rates.
        "ProcessType": "Interactive",
        "StandardOutPath": log,
        "StandardErrorPath": log,
    }
    path = f"~/Library/LaunchAgents/{schedule.name}.plist"
    advice = (
        f"Save it as {path}, then: launchctl bootstrap gui/$(id -u) {path}\n"
        "It runs only while you are logged in."
    )
    return Rendered(
        plistlib.dumps(job, sort_keys=False).decode().rstrip(),
        advice + _secrets_advice(schedule, "under EnvironmentVariables"),
    )


_WORKFLOW = """\
name: {name}
on:
  schedule:
    - cron: "{minute} {hour} * * *" # UTC
  workflow_dispatch:
permissions:
  contents: read
concurrency: {name}
jobs:
  recrash:
    runs-on: ubuntu-latest
    defaults:
      run:
        working-directory: {folder}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # A repro with no `python` or `packages` runs in this environment: add what it imports.
      - run: {install}
      - name: Restore the history
        uses: actions/cache/restore@v5
        with:
          path: {results}
          key: {name}-${{{{ github.run_id }}}}-${{{{ github.run_attempt }}}}
          restore-keys: {name}-
      - name: Run the repros
        run: {command}{secrets}
      - name: Save the history
        if: always()
        uses: actions/cache/save@v5
        with:
          path: {results}
          key: {name}-${{{{ github.run_id }}}}-${{{{ github.run_attempt }}}}
      - name: Write the reports
        if: always()
        run: |
          {report} --format markdown >> "$GITHUB_STEP_SUMMARY"
          {report} -o "$RUNNER_TEMP/recrash.html"
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: recrash-report
          path: ${{{{ runner.temp }}}}/recrash.html"""


def _github(schedule: Schedule) -> Rendered:
    secrets = "".join(f"\n          {n}: ${{{{ secrets.{n} }}}}" for n in schedule.secrets)
    text = _WORKFLOW.format(
        name=schedule.name,
        hour=schedule.hour,
        minute=schedule.minute,
        folder=_yaml(schedule.folder),
        install=_yaml(shlex.join(["pip", "install", *schedule.requirements])),
        results=_yaml(os.path.normpath(os.path.join(schedule.folder, schedule.results))),
        command=_yaml(shlex.join(schedule.command)),
        secrets=secrets and f"\n        env:{secrets}",
        report=_unexpanded(shlex.join(["recrash", "report", "--results", schedule.results])),
    )
    advice = f"Commit it as .github/workflows/{schedule.name}.yml. Its time is in UTC."
    if UNKNOWN_SOURCE in text:
        advice += f"\nFirst replace {UNKNOWN_SOURCE} with where you got recrash."
    return Rendered(text, advice + _secrets_advice(schedule, "as secrets of the repository"))


def _yaml(text: str) -> str:
    return json.dumps(_unexpanded(text), ensure_ascii=False)


def _unexpanded(text: str) -> str:
    """Escape ${{ }}, which GitHub evaluates inside any quotes."""
    return text.replace("${{", "${{ '$' }}{{")


def _secrets_advice(schedule: Schedule, where: str) -> str:
    names = " and ".join(schedule.secrets)
    return f"\nThe job needs {names}, which you must set {where}." if names else ""


_SCHEDULERS: dict[str, Callable[[Schedule], Rendered]] = {
    "cron": _cron,
    "systemd": _systemd,
    "launchd": _launchd,
    "github": _github,
}
