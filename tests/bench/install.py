"""Find HTCondor's daemons, or install them in a Debian 13 folder: `sudo python3 -m tests.bench.install`."""

import os
import shutil
import subprocess
from pathlib import Path

FOLDER = Path(os.environ.get("POOLPOLICY_TEST_CONDOR_ROOT", "/var/cache/condor-lab/root"))
MASTER = "usr/sbin/condor_master"


def condor_root():
    """The root of the file system that has the daemons: this machine's, the folder, or None."""
    return next((root for root in (Path("/"), FOLDER) if (root / MASTER).exists()), None)


def install():
    os.environ["DEBIAN_FRONTEND"] = "noninteractive"
    apt_install = ["apt-get", "install", "--yes", "--quiet", "--no-install-recommends"]
    if not shutil.which("debootstrap"):
        subprocess.run(["apt-get", "update", "--quiet"], check=True)
        subprocess.run([*apt_install, "debootstrap"], check=True)

    # Built aside and renamed, so that an interrupted build is never taken for a finished one.
    unfinished = FOLDER.with_name(f"{FOLDER.name}.unfinished")
    unfinished.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["rm", "-rf", "--one-file-system", unfinished], check=True)
    subprocess.run(["unshare", "--mount", "debootstrap", "--variant=minbase", "trixie", unfinished], check=True)
    for name in ("etc/hosts", "etc/resolv.conf"):
        shutil.copyfile(Path("/", name), unfinished / name)
    forbid_services = unfinished / "usr/sbin/policy-rc.d"
    forbid_services.write_text("#!/bin/sh\nexit 101\n")
    forbid_services.chmod(0o755)
    subprocess.run(["chroot", unfinished, *apt_install, "condor"], check=True)
    unfinished.rename(FOLDER)


if __name__ == "__main__":
    if condor_root() is None:
        install()
    print(f"HTCondor's daemons are under {condor_root()}")
