"""HTCondor's own verdict on one config file."""

from poolpolicy.core.condor.config.check import ConfigFile, check_configs


def check_config(text, *, expressions):
    return check_configs([ConfigFile("The file", text, tuple(expressions))])
