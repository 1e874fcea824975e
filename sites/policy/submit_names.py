"""The attributes that users write in submit files. Read from the environment, since `explain` runs without Django."""

from poolpolicy.core.environment import read_environment

_environment = read_environment()

HIGH_PRIORITY = _environment.high_priority_attribute
QOS = _environment.qos_attribute
RUNTIME = _environment.runtime_attribute
PERSON = _environment.person_attribute

# A job's run time is the first of these that it has. Each comes with its unit, in seconds.
RUNTIMES = (("JOB_EXPECTED_MAX_LIFETIME", 1), (RUNTIME, 1), ("MaxWallTimeMins", 60))
# A slot with a consumption policy reads the second in place of the first.
GPU_REQUESTS = ("RequestGPUs", "_condor_RequestGPUs")
