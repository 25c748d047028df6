import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

from supervising import python  # noqa: F401

SOURCE = Path(__file__).parents[2] / "benchmarks/native/in_c.c"


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    library = tmp_path_factory.mktemp("native") / "in_c.so"
    flags = ["-w", "-g", "-O1", "-shared", "-fPIC", f"-I{sysconfig.get_path('include')}"]
    subprocess.run(["cc", *flags, SOURCE, "-o", library], check=True)
    return library


@pytest.fixture
def guarded(recrash, write, built, tmp_path):
    """The result of one attempt at some code under the guard allocator."""
    shutil.copy(built, tmp_path)

    def run(code, more="", env=None):
        write("job.py", f"import in_c\n{code}\n")
        write("job.yaml", f"script: job.py\ncwd: .\nfactors: {{allocator: guard}}\n{more}")
        return recrash.json("run", "job.yaml", "-n", 1, env=env)["repros"][0]

    return run


@pytest.fixture
def source_line():
    return lambda number: SOURCE.read_text().splitlines()[number - 1]
