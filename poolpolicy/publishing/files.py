"""The files that a revision can hold, and the name that each gets at a target."""

# HTCondor reads a folder in name order, and ours must come last.
FILE_NAMES = {
    "condor": "zz-poolpolicy.conf",
    "schedd": "zz-poolpolicy-schedd.conf",
    "negotiator": "zz-poolpolicy-negotiator.conf",
}
