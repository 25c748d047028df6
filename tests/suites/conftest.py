import pytest

from supervising import attempt  # noqa: F401

STATE = """
    settings = {"mode": "plain"}
    class Registry:
        first = False
    def set_mode(mode):
        settings["mode"] = mode
    local = __import__("threading").local()
"""


@pytest.fixture
def suite(write):
    """Writes a project whose tests are given by file name. It has some harmless tests too."""

    def make(**files):
        write("state.py", STATE)
        write("conftest.py", "import pytest\n@pytest.fixture\ndef given():\n    return 1\n")
        write("tests/test_m.py", "".join(f"def test_{n}(given): pass\n" for n in range(5)))
        for name, source in files.items():
            write(f"tests/test_{name}.py", source)

    return make
