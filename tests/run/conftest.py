import time

import pytest

# The attempts of one run take numbered tickets, so a "flake" fails on exactly the chosen ones.
TICKETS = """
import itertools, os
for ticket in itertools.count():
    try:
        os.mkdir(os.path.join({folder!r}, str(ticket)))
        break
    except FileExistsError:
        pass
"""


@pytest.fixture
def scripted(recrash, write, tmp_path):
    """scripted(body) writes job.py, in which `ticket` counts the attempts from 0.

    The tickets are in a folder that `recrash run` is told to share.
    """
    recrash.share(tmp_path / "tickets")

    def scripted(body):
        (tmp_path / "tickets").mkdir(exist_ok=True)
        return write("job.py", TICKETS.format(folder=str(tmp_path / "tickets")) + body)

    return scripted


@pytest.fixture
def wait_for():
    def wait_for(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    return wait_for
