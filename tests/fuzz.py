"""Fuzzes one of the project's parsers. Not part of the suite: it needs `pip install atheris`.

    python tests/fuzz.py log|report|repro|config|bundle CORPUS_FOLDER -max_total_time=180

Turn whatever it finds into a test.
"""

import contextlib
import shutil
import sys
import tempfile
import xml.etree.ElementTree as ET
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["recrash"]):
    from recrash.api.classify import classify_logs
    from recrash.jobs.init.new_repro import repro_from_report
    from recrash.model.config import Config
    from recrash.model.errors import BadInput
    from recrash.report.logs import render_logs
    from recrash.signature import Signer
    from recrash.spec.bundle import unpack
    from recrash.spec.config_file import read_config
    from recrash.spec.repro_file import read_repros
    from recrash.spec.writer import repro_yaml


def log(path):
    result = classify_logs([str(path)], Config(results=str(path.parent / "none")))
    for format in ("table", "json", "markdown"):
        assert "\x1b" not in render_logs(result, format, why=True)
    ET.fromstring(render_logs(result, "junit").encode())


def report(path):
    repro_from_report(str(path), str(path.parent / "out"), Signer())
    must_load(path.parent / "out/repro.yaml")


def repro(path):
    for each in read_repros(path, Config())[:2]:
        (copy := path.with_name("copy.yaml")).write_text(repro_yaml(each, path.parent))
        must_load(copy)


def must_load(written):
    try:
        read_repros(written, Config())
    except BadInput as error:
        raise AssertionError(f"recrash wrote what it cannot read: {error}") from None


def config(path):
    Signer(read_config(path).signatures)


def bundle(path):
    suffix = ".zip" if path.read_bytes().startswith(b"PK") else ".tar.gz"
    unpack(path.rename(path.with_suffix(suffix)), path.parent / "out")


def main(parser, folder):
    (folder / "a.py").touch()

    def one(data):
        shutil.rmtree(folder / "out", ignore_errors=True)
        (folder / "input.yaml").write_bytes(data)
        with contextlib.suppress(BadInput):
            parser(folder / "input.yaml")

    atheris.Setup(sys.argv, one)
    atheris.Fuzz()


if __name__ == "__main__":
    parsers = {parser.__name__: parser for parser in (log, report, repro, config, bundle)}
    with tempfile.TemporaryDirectory() as temporary:
        main(parsers[sys.argv.pop(1)], Path(temporary))
