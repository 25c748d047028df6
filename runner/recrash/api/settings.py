"""Where flags and the config meet."""

import os
from dataclasses import replace

from recrash.model.config import Config, Options
from recrash.model.notification_urls import private_values
from recrash.model.redactor import Redactor
from recrash.spec.targets import load_config


def settings(options: Options) -> Config:
    """The config, with the flags laid over it."""
    config = load_config(options.config)
    return replace(
        config,
        results=os.path.abspath(options.results or config.results),
        jobs=options.jobs or config.jobs,
        budget=options.budget or config.budget,
        refresh=options.refresh or config.refresh,
    )


def redactor_for(config: Config) -> Redactor:
    """It knows the secrets in the variables and in the config."""
    redactor = Redactor(private_values(config.notify))
    redactor.learn_variables(config.env)
    return redactor
