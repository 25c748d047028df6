"""A warm parent: imports the heavy modules once, then forks for each step that it is sent.

Its arguments are the three descriptors that forking.py describes.
"""

from __future__ import annotations

import marshal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def load_helper() -> Any:
    helper = type(sys)("recrash_helper")
    helper.__file__ = os.path.join(os.path.dirname(os.path.dirname(__file__)), "sitecustomize.py")
    with open(helper.__file__, "rb") as file:
        exec(compile(file.read(), helper.__file__, "exec"), helper.__dict__)
    return helper


def preload(order: dict[str, Any]) -> str | None:
    """Import the given modules. Return the reason not to fork this process, or None."""
    sys.path[:1] = order["path"]
    os.environ.update(order["env"])
    for name in order["modules"]:
        try:
            __import__(name)
        except BaseException as error:
            if order["required"] or not isinstance(error, ImportError):
                return f"importing {name} raised {type(error).__name__}"
    del sys.path[: len(order["path"])]
    sys.stdout.flush()
    sys.stderr.flush()
    return None


def become(request: dict[str, Any]) -> None:
    """Make this fork look like a new interpreter started with the step's command line."""
    with open(request["stdin"], "rb") as stdin:
        os.dup2(stdin.fileno(), 0)
    before, cwd = request["parents_cwd"], request["cwd"]
    os.chdir(cwd)
    os.environ.update(request["env"])
    sys.path[:] = [
        cwd + entry[len(before) :] if entry in request["moved"] else entry for entry in sys.path
    ]
    sys.argv[:] = request["argv"]
    main = sys.modules["__main__"] = type(sys)("__main__")
    vars(main)["__builtins__"] = sys.modules["builtins"]
    if "multiprocessing.process" in sys.modules:
        sys.modules["__mp_main__"] = main
        vars(sys.modules["multiprocessing.process"])["ORIGINAL_DIR"] = cwd


def run(request: dict[str, Any], script: str | None, helper: Any) -> None:
    if script is None:
        import runpy

        sys.path.insert(0, request["cwd"])
        vars(runpy)["_run_module_as_main"](request["module"])
        return
    sys.path.insert(0, os.path.dirname(os.path.realpath(script)))
    loader = helper._SourceFileLoader("__main__", script)
    namespace = vars(sys.modules["__main__"])
    namespace.update(__file__=script, __cached__=None, __loader__=loader)
    exec(compile(loader.get_data(script), script, "exec", dont_inherit=True), namespace)


def die(error: BaseException, journal: Any) -> None:
    """Report an uncaught exception and exit as Python does, without this file's frames."""
    traceback = error.__traceback__
    while traceback and traceback.tb_frame.f_code.co_filename == __file__:
        traceback = traceback.tb_next
    error.__traceback__ = traceback
    journal.raised("uncaught", error)
    sys.excepthook(type(error), error, traceback)
    sys.exit(1)


def main() -> None:
    helper = load_helper()
    tools, descriptors = helper.tools(), tuple(map(int, sys.argv[1:]))
    parent = tools.load("runners/forking").Parent(tools, descriptors)
    with open(descriptors[0], "rb", 0, closefd=False) as requests:
        order = marshal.load(requests)
    sys.argv[:] = order["argv"]
    refusal = preload(order)
    parent.settle()
    request = parent.serve(refusal)
    if not request:
        os._exit(0)
    become(request)
    journal = helper.watch(request["journal"])
    parent.begin(request, journal)
    expect_status = tools.shared("ending").expect_status
    try:
        run(request, journal.settings["script"], helper)
    except SystemExit as asked:
        code = 0 if asked.code is None else asked.code
        expect_status(lambda: code)
        raise
    except BaseException as error:
        expect_status(lambda: 1)
        die(error, journal)
    expect_status(lambda: 0)


if __name__ == "__main__":
    THIS_MODULE = sys.modules["__main__"]  # keeps this module alive once it is replaced
    main()
