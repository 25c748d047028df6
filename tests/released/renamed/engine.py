import sys
from pathlib import Path

folder = Path("site-packages/loom")
folder.mkdir(parents=True, exist_ok=True)
(folder / "__init__.py").write_text("def execute():\n    raise RuntimeError('out of thread')\n")
sys.path.insert(0, "site-packages")


def weave():
    __import__("loom").execute()


weave()
