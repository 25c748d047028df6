"""Applies the command-line flags to a repro."""

import os
from dataclasses import replace
from typing import Any

from recrash.model.config import Options
from recrash.model.errors import BadInput
from recrash.model.outputs import ResultRule
from recrash.model.repro import Repro
from recrash.model.servers import split_shares


def with_flags(repro: Repro, options: Options) -> Repro:
    replaced: dict[str, Any] = {
        name: value
        for name in ("attempts", "timeout", "capture", "real_files", "memory")
        if (value := getattr(options, name))
    }
    return replace(
        with_shares(repro, options),
        fail_if_output=(*repro.fail_if_output, *options.fail_if_output),
        fail_if_matches=(*repro.fail_if_matches, *options.fail_if_matches),
        result=_result(repro, options),
        keeps_locals=options.locals,
        **replaced,
    )


def with_shares(repro: Repro, options: Options) -> Repro:
    """Return the repro with the paths and servers of `--share` added."""
    paths, servers = split_shares(options.share, os.path.expanduser, "--share")
    return replace(repro, share=(*repro.share, *paths), servers=(*repro.servers, *servers))


def _result(repro: Repro, options: Options) -> ResultRule | None:
    rule = repro.result
    if options.result or options.result_file:
        rule = ResultRule(options.result, options.result_file, rule.tolerance if rule else 0.0)
    if options.tolerance is None:
        return rule
    if not rule:
        cure = "Give --result-pattern or --result-file."
        raise BadInput("--tolerance needs a result", cure, repro.label)
    return replace(rule, tolerance=options.tolerance)
