"""The configuration that lets many HTCondor hosts share one machine's loopback interface."""

DOMAIN = "bench.test"

FAST_TIMERS = {
    "UPDATE_INTERVAL": 2,
    "POLLING_INTERVAL": 1,
}

# HTCondor's own values. Some faults in a policy show only when the startd looks at it this rarely.
DEFAULT_TIMERS = {
    "UPDATE_INTERVAL": 300,
    "POLLING_INTERVAL": 5,
}


def host_config(*, name, home, collector, daemons, default_timers):
    identity = {
        "DAEMON_LIST": ", ".join(["MASTER", *daemons]),
        "NETWORK_HOSTNAME": f"{name}.{DOMAIN}",
        "UID_DOMAIN": DOMAIN,
        "FILESYSTEM_DOMAIN": DOMAIN,
        "TRUST_UID_DOMAIN": True,
    }
    folders = {
        "RELEASE_DIR": "/usr",
        "LIBEXEC": "/usr/libexec/condor",
        "LOCAL_DIR": home,
        "LOCAL_CONFIG_FILE": "",
        "LOCAL_CONFIG_DIR": home / "config.d",
        "EXECUTE": home / "execute",
        **dict.fromkeys(["LOG", "LOCK", "RUN"], home / "log"),
        **dict.fromkeys(["SPOOL", "SEC_PASSWORD_DIRECTORY", "SEC_TOKEN_SYSTEM_DIRECTORY"], home / "spool"),
    }
    network = {
        "CONDOR_HOST": "127.0.0.1",
        "COLLECTOR_HOST": collector,
        "NETWORK_INTERFACE": "127.0.0.1",
        "BIND_ALL_INTERFACES": False,
        "ENABLE_IPV6": False,
        "USE_SHARED_PORT": False,
    }
    security = {
        "SEC_DEFAULT_AUTHENTICATION_METHODS": "FS, CLAIMTOBE",
        "SEC_USE_FAMILY_SESSION": False,
        **{f"ALLOW_{level}": "*" for level in ("READ", "WRITE", "DAEMON", "NEGOTIATOR", "ADMINISTRATOR")},
    }
    unneeded = {
        "BASE_CGROUP": "",
        "MOUNT_UNDER_SCRATCH": "",
        "RUNBENCHMARKS": False,
        "STARTER_LIST": "STARTER",
        "FILETRANSFER_PLUGINS": "",
        "JAVA": "",
        "DOCKER": "",
        "SINGULARITY": "",
    }
    matchmaking = {
        "SCHEDD_INTERVAL": 2,
        "SCHEDD_MIN_INTERVAL": 1,
        "NEGOTIATOR_INTERVAL": 1,
        "NEGOTIATOR_MIN_INTERVAL": 1,
        "NEGOTIATOR_CYCLE_DELAY": 1,
        "MAX_NEGOTIATOR_LOG": 0,
    }
    size = {"NUM_CPUS": 2, "MEMORY": 4096} if "STARTD" in daemons else {}
    timers = DEFAULT_TIMERS if default_timers else FAST_TIMERS
    settings = identity | folders | network | security | unneeded | matchmaking | size | timers
    return "".join(f"{key} = {value}\n" for key, value in settings.items())
