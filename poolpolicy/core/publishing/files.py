"""The files that a revision can hold, and the name that each gets at a target."""

# HTCondor reads a folder in name order, and ours must come last.
FILE_NAMES = {
    "condor": "zz-poolpolicy.conf",
    "glideinwms-entry": "poolpolicy-entry.xml",
    "pyglidein": "poolpolicy-hook.sh",
    "pyglidein-constraint": "poolpolicy-constraint.txt",
    "schedd": "zz-poolpolicy-schedd.conf",
    "negotiator": "zz-poolpolicy-negotiator.conf",
    "slurm": "job_submit.lua",
    "slurm-module": "poolpolicy_qos.lua",
    "sacctmgr": "poolpolicy-sacctmgr.sh",
    "pilots": "zz-poolpolicy-pilots.conf",
    "pilots-pyglidein": "poolpolicy-pilots-hook.sh",
    "glideinwms-frontend": "poolpolicy-frontend.xml",
}

# The pull script knows a whole file by comments that start with "#".
PULLED_FILES = tuple(name for name, file in FILE_NAMES.items() if file.endswith((".conf", ".sh")))

# The first of each is the default.
SITE_FILES = ("condor", "glideinwms-entry", "pyglidein", "pyglidein-constraint")
POOL_FILES = ("schedd", "negotiator", "slurm", "slurm-module", "sacctmgr")
PILOT_FILES = ("pilots", "pilots-pyglidein", "glideinwms-frontend")
