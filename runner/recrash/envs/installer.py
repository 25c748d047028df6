"""Builds one environment with uv."""

import dataclasses
import os
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from recrash.envs.cache import Contents, binary_identity
from recrash.envs.interpreters import installed_packages
from recrash.envs.programs import Finished
from recrash.envs.request import EnvironmentRequest
from recrash.envs.settings import Settings
from recrash.envs.uv import Uv
from recrash.model.errors import CannotRun
from recrash.model.job import Environment
from recrash.model.patterns import regex
from recrash.model.text import minor_version
from recrash.workspace.locks import Lock

_CHATTER = regex(r"(?m)^\s*(Using (C?Python|PyPy)|Download(ing|ed) |Built |Building ).*\n")
_UNDATED = regex(r"(?m)^warning: .* is missing an upload date.*\n")
_TRANSIENT_REFUSAL = regex(r"403 Forbidden|50[234] (?:Service|Bad|Gateway)|429 Too Many")
_EXACT_PIN = regex(r"([\w.-]++)(?:\[.*\])? *+==[^*,]++$")
_CANNOT_BUILD = regex(r"Failed to (?:download and )?build")
_BUILD_TOOLS = ("setuptools", "wheel")
# What uv said -> what to do about it. The first that matches is shown.
_CURES = (
    (r"(?i)certificate|UnknownIssuer", "Point SSL_CERT_FILE at the certificates of your index."),
    (
        r"(?i)failed to fetch|error sending request|network was disabled|connectivity is disabled",
        "Check the network, and your uv or pip index and proxy settings.",
    ),
    (
        r"(?i)Python (ABI|implementation) tag|requires Python|does not satisfy Python",
        'Name a Python that these packages were made for, such as `python: "3.8"`.',
    ),
    (r"(?i)exclude.newer", "Check that `exclude_newer` is not before a version that is named."),
    (r"No solution found", "Check the names and versions of the packages."),
)
# Without it, `pip` in a `setup` line would find, and change, some other environment on PATH.
_NO_PIP = """#!/bin/sh
echo "This environment is shared between runs, and has no pip. List what it needs in packages." >&2
exit 1
"""


def install(
    request: EnvironmentRequest, base: Environment, folder: Path, lock: Lock, uv: Uv, refresh: bool
) -> Contents:
    version = base.version or request.python
    description = request.description(version)
    venv = folder / "venv"
    python = str(venv / "bin" / "python")
    _check(uv("venv", "--no-project", "--python", base.python, str(venv), lock=lock), description)
    if request.packages or request.requirements:
        # uv looks for a requirements file's own paths in the current folder.
        beside = request.requirements if request.names_local_paths else None
        arguments = _install_arguments(request, uv.settings, refresh)
        cwd = os.path.dirname(beside) if beside else None
        command = ("pip", "install", "--python", python, *arguments)
        done = uv(*command, lock=lock, cwd=cwd)
        if not done.ok and _TRANSIENT_REFUSAL.search(done.output):
            done = uv(*command, lock=lock, cwd=cwd)
        if not done.ok and "could not be parsed" in done.output:
            from recrash.envs.old_wheels import mended_wheel

            if wheel := mended_wheel(done.output, version, folder):
                done = uv(*command, wheel, lock=lock, cwd=cwd)
                os.unlink(wheel)
        if not done.ok and request.exclude_newer and _CANNOT_BUILD.search(done.output):
            pip_install = partial(uv, *command[:4], lock=lock, cwd=cwd)
            done = _with_newer_build_tools(pip_install, arguments, venv)
        _check(done, description)
        if request.exclude_newer:
            from recrash.envs.yanked import yanked_pins

            found = installed_packages([str(next(venv.glob("lib/*/site-packages")))])
            for pin in yanked_pins(found, request.exclude_newer, minor_version(version)):
                if uv(*command, pin, lock=lock, cwd=cwd).ok:  # or else something forbids it
                    command += (pin,)
    for pip in (venv / "bin" / "pip", venv / "bin" / "pip3"):
        if not pip.exists():
            pip.write_text(_NO_PIP, encoding="utf-8")
            pip.chmod(0o755)
    site = str(next(venv.glob("lib/*/site-packages")))
    packages = installed_packages([site])
    return Contents(
        description, python, version, binary_identity(python), site, packages, request.state
    )


def _with_newer_build_tools(
    pip_install: Callable[..., Finished], arguments: Sequence[str], venv: Path
) -> Finished:
    """Install again with the latest build tools, for what those of the date cannot build.

    uv needs a setuptools from 2019 or later, and each new Python needs a newer one.
    """
    undated = (f"--exclude-newer-package={tool}=2200-01-01" for tool in _BUILD_TOOLS)
    done = pip_install(*undated, *arguments)
    if not done.ok:
        return done
    # A tool that the program itself needs goes back to its dated version. uv keeps what it built.
    found = installed_packages([str(next(venv.glob("lib/*/site-packages")))])
    if again := [f"--reinstall-package={tool}" for tool in _BUILD_TOOLS if tool in found]:
        done = pip_install(*again, *arguments)
    return done


def _install_arguments(
    request: EnvironmentRequest, settings: Settings, refresh: bool
) -> Sequence[str]:
    arguments = ["--no-index"] if settings.sources.no_index else []
    if request.exclude_newer:
        # uv would end the day in this machine's time zone, and two machines could then differ.
        arguments.append(f"--exclude-newer={request.exclude_newer}T23:59:59.999Z")
        # A release that is named exactly may have got its wheel for this Python much later.
        pins = filter(None, map(_EXACT_PIN.match, request.packages))
        arguments += (f"--exclude-newer-package={pin[1]}=2200-01-01" for pin in pins)
    if request.prerelease:
        arguments.append("--prerelease=allow")
    if refresh:
        arguments.append("--refresh")
    elif request.names_local_paths:
        arguments.append("--reinstall")  # Or uv reuses the wheel that it built before the change.
    if request.requirements:
        arguments += ["--requirements", request.requirements]
    return [*arguments, "--", *request.packages]


def _check(done: Finished, description: str) -> None:
    if done.ok:
        return
    said = _CHATTER.sub("", done.output)
    cure = next((cure for pattern, cure in _CURES if re.search(pattern, said)), None)
    reason = dataclasses.replace(done, output=_UNDATED.sub("", said) + _first(_UNDATED, said))
    raise CannotRun(f"cannot build {description}. uv {done.ending}:{reason.tail(40)}", cure)


def _first(pattern: re.Pattern[str], text: str) -> str:
    found = pattern.search(text)
    return found[0] if found else ""
