"""Runs the commands in the docs' `console` blocks, and writes their output back: make docs

Each page gets a copy of docs/examples to work in, so a block sees what earlier ones made.
"""

import os
import re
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


def output_of(command, folder):
    env = os.environ | {
        "VIRTUAL_ENV": sys.prefix,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "RECRASH_CACHE": str(folder.parent / "cache"),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    done = subprocess.run(command, shell=True, cwd=folder, env=env, input=b"", capture_output=True)
    if done.returncode > 1 or b"Traceback" in done.stderr:
        raise RuntimeError(f"{command}\n{done.stdout.decode()}{done.stderr.decode()}")
    return done.stdout.decode().replace(f"{folder}/", "").replace(sys.prefix, ".venv")


def refreshed(page, config=""):
    """The page's text, with the output that its commands give now."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = shutil.copytree(DOCS / "examples", Path(temporary).resolve() / "examples")
        if config:
            (folder / "recrash.yaml").write_text(config)

        def run_block(block):
            commands = re.findall(r"^\$ (.*)", block[1], re.MULTILINE)
            shown = "\n".join(f"$ {command}\n{output_of(command, folder)}" for command in commands)
            return f"```console\n{shown}```"

        return BLOCK.sub(run_block, page.read_text())


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(refreshed(page))
