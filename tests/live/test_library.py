import pkgutil
import subprocess
import sys

import recrash as library


def test_each_command_is_a_silent_function_whose_result_displays(recrash, write):
    write("bad.py", "import sys\nunused = 1\nassert sys.argv[1:] != ['--epochs', '<2>']")
    write("good.py", "pass")
    source = """
        import contextlib, recrash
        arguments = {"command": ["--epochs", "<2>"], "attempts": 8}
        def explained():
            for budget in (1, 4, 60):  # on a busy machine, one may end before any attempt does
                with contextlib.suppress(recrash.CannotRun):
                    return recrash.explain("bad.py", budget=budget, **arguments)
        results = [
            recrash.run("bad.py", **arguments),
            recrash.classify(text="Segmentation fault (core dumped)"),
            explained(),
            recrash.compare("bad.py", "good.py", **arguments),
            recrash.minimize("bad.py", output="small.py", command=["--epochs", "<2>"]),
            recrash.history(),
        ]
        assert results[0].repros[0].verdict == "failing"
        words = ["&lt;2&gt;", "SIGSEGV", "fails", "good", "Wrote", "bad"]
        for result, word in zip(results, words):
            assert type(result).__name__ in recrash.__all__
            assert word in result._repr_html_(), result._repr_html_()
        try:
            recrash.bisect("bad.py", good="a", bad="b")
        except recrash.BadInput:
            print("refused")
        for name in ("run", "classify", "explain", "compare", "minimize", "history", "bisect"):
            assert callable(getattr(recrash, name)), name
    """
    command = [sys.executable, write("use.py", source)]
    done = subprocess.run(
        command, cwd=recrash.folder, env=recrash.env, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("refused\n", "")


def test_no_module_takes_the_place_of_a_public_name():
    """Importing `recrash.NAME` would set that attribute, over the library's function."""
    modules = {module.name for module in pkgutil.iter_modules(library.__path__)}
    assert "api" in modules
    assert modules.isdisjoint(library.__all__)
