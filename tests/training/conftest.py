import importlib.util
import sys

import pytest

from supervising import attempt  # noqa: F401


def pytest_runtest_setup(item):
    if sys.platform != "linux":
        pytest.skip("needs Linux")
    if item.get_closest_marker("pytorch") and not importlib.util.find_spec("torch"):
        pytest.skip("needs PyTorch, which `make pytorch` installs where pip finds a CPU build")


@pytest.fixture
def recrash(recrash):
    recrash.env |= {"GLOO_SOCKET_IFNAME": "lo"}
    return recrash


@pytest.fixture
def crash_of(recrash):
    """crash_of(*words) is the one signature of a run that fails, with its crash."""

    def crash_of(*words, attempts=1):
        (result,) = recrash.json("run", "-n", attempts, *words, code=1)["repros"]
        (signature,) = result["signatures"]
        return signature

    return crash_of
