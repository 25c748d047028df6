"""Combines the flags with the config."""

import os
from dataclasses import replace

from recrash.model.commands import note_options
from recrash.model.config import Config, Options
from recrash.model.notification_urls import private_values
from recrash.model.redactor import Redactor
from recrash.spec.targets import load_config


def settings(options: Options) -> Config:
    """Return the config with the flags applied, and note the flags for suggested commands."""
    config = load_config(options.config)
    results = os.path.abspath(options.results or config.results)
    note_options(options, results)
    return replace(
        config,
        results=results,
        jobs=options.jobs or config.jobs,
        budget=options.budget or config.budget,
        refresh=options.refresh or config.refresh,
    )


def redactor_for(config: Config) -> Redactor:
    """Return a redactor that knows the secrets in the variables and in the config."""
    redactor = Redactor(private_values(config.notify))
    redactor.learn_variables(config.env)
    return redactor
