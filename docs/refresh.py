"""Runs the commands in the docs' `console` blocks, and writes their output back: make docs

Each page gets a copy of docs/examples to work in, so a block sees what earlier ones made. The
README gets the source of a released package.
"""

import os
import re
import runpy
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

DOCS = Path(__file__).resolve().parent
BLOCK = re.compile(r"^```console\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in (DOCS.parent / "README.md", *sorted(DOCS.rglob("*.md")))
    if BLOCK.search(page.read_text())
]


def workplace(page, home):
    """Return the folder that the page's commands run in, and their variables."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    ours = {"VIRTUAL_ENV": sys.prefix, "PATH": path, "RECRASH_CACHE": str(home / "cache")}
    if page == DOCS.parent / "README.md":
        project = runpy.run_path(str(DOCS.parent / "benchmarks/order/projects.py"))["project"]
        tools = ("pytest==8.3.4", "pytest-randomly==3.16.0", "pip", "setuptools", "wheel")
        folder, env = project("logzero==1.7.0", python=sys.executable, tools=tools, parent=home)
        theirs = {"VIRTUAL_ENV": env["VIRTUAL_ENV"], "PATH": f"{env['VIRTUAL_ENV']}/bin:{path}"}
        return folder, os.environ | ours | theirs
    folder = shutil.copytree(DOCS / "examples", home / "examples")
    return folder, os.environ | ours | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


def output_of(command, folder, env):
    done = subprocess.run(command, shell=True, cwd=folder, env=env, input=b"", capture_output=True)
    if done.returncode > 1 or b"Traceback" in done.stderr:
        raise RuntimeError(f"{command}\n{done.stdout.decode()}{done.stderr.decode()}")
    return done.stdout.decode().replace(f"{folder}/", "").replace(sys.prefix, ".venv")


def refreshed(page, config=""):
    """Return the page's text, with the output that its commands give now."""
    with tempfile.TemporaryDirectory() as temporary:
        folder, env = workplace(page, Path(temporary).resolve())
        if config:
            (folder / "recrash.yaml").write_text(config)

        def run_block(block):
            commands = re.findall(r"^\$ (.*)", block[1], re.MULTILINE)
            shown = "\n".join(f"$ {each}\n{output_of(each, folder, env)}" for each in commands)
            return f"```console\n{shown}```"

        return BLOCK.sub(run_block, page.read_text())


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        page.write_text(refreshed(page))
