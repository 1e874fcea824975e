"""Find HTCondor's daemons, or install them in a folder: `sudo python3 -m tests.bench.install [sid]`.

Debian 13 has HTCondor 23.9, and sid the current series. POOLPOLICY_TEST_SERIES=sid runs the tests on the second.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

FOLDERS = {"trixie": Path("/var/cache/condor-lab/root"), "sid": Path("/var/cache/condor-lab/sid")}
MASTER = "usr/sbin/condor_master"


def condor_root(suite=None):
    """The root of the file system that has the daemons: this machine's, the folder, or None."""
    suite = suite or os.environ.get("POOLPOLICY_TEST_SERIES") or "trixie"
    roots = [FOLDERS[suite]] if suite == "sid" else [Path("/"), FOLDERS[suite]]
    return next((root for root in roots if (root / MASTER).exists()), None)


def install(suite):
    os.environ["DEBIAN_FRONTEND"] = "noninteractive"
    apt_install = ["apt-get", "install", "--yes", "--quiet", "--no-install-recommends"]
    if not shutil.which("debootstrap"):
        subprocess.run(["apt-get", "update", "--quiet"], check=True)
        subprocess.run([*apt_install, "debootstrap"], check=True)

    # Built aside and renamed, so that an interrupted build is never taken for a finished one.
    unfinished = FOLDERS[suite].with_suffix(".unfinished")
    unfinished.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["rm", "-rf", "--one-file-system", unfinished], check=True)
    subprocess.run(["unshare", "--mount", "debootstrap", "--variant=minbase", suite, unfinished], check=True)
    for name in ("etc/hosts", "etc/resolv.conf"):
        shutil.copyfile(Path("/", name), unfinished / name)
    forbid_services = unfinished / "usr/sbin/policy-rc.d"
    forbid_services.write_text("#!/bin/sh\nexit 101\n")
    forbid_services.chmod(0o755)
    # Without /proc, one of sid's packages fails to install.
    with_proc = 'mount --no-mtab -t proc proc "$0/proc" && exec chroot "$0" "$@"'
    subprocess.run(["unshare", "--mount", "sh", "-c", with_proc, unfinished, *apt_install, "condor"], check=True)
    unfinished.rename(FOLDERS[suite])


if __name__ == "__main__":
    [wanted] = sys.argv[1:] or ["trixie"]
    if condor_root(wanted) is None:
        install(wanted)
    print(f"HTCondor's daemons are under {condor_root(wanted)}")
