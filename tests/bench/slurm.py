"""A real slurmctld on loopback, with declared nodes that never start, so that jobs stay queued.

The controller has its own mount namespace and /etc/passwd, so that the cluster's users never exist on the machine.
"""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.bench.ports import reserve_port
from tests.bench.programs import missing, require_program
from tests.bench.waiting import wait_for

FIRST_UID = 41000
NOGROUP = 65534

CONFIG = """
ClusterName=bench
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={port}
SlurmdPort={node_port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthType=auth/none
CredType=cred/none
SlurmUser=root
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/pid
SlurmctldLogFile={folder}/log
MailProg=/bin/true
JobSubmitPlugins=lua
SelectType=select/cons_tres
GresTypes=gpu,shard,gpuish
NodeName=node NodeAddr=127.0.0.1 CPUs=8 RealMemory=8000 Gres=gpu:a100:4,shard:8,gpuish:2 State=DOWN
Include more.conf
PartitionName=main Nodes=node Default=YES MaxTime=INFINITE
PartitionName=short Nodes=node DefaultTime=20
PartitionName=long Nodes=node DefaultTime=4-0
PartitionName=tiny Nodes=node MaxTime=30
PartitionName=cpus Nodes=cpu[08-10]
PartitionName=mixed Nodes=cpu08,rack2n1
PartitionName=whole Nodes=node OverSubscribe=EXCLUSIVE
"""

MORE_CONFIG = """
NodeName=cpu[08-09,10] NodeAddr=127.0.0.1,127.0.0.1,127.0.0.1 State=DOWN # Gres=gpu:1
NodeName=DEFAULT State=DOWN \\
    Gres=gpu:1
NodeName=rack[1-2]n[1] NodeAddr=127.0.0.1,127.0.0.1
"""

START = 'mount --no-mtab --bind "$1" /etc/passwd && exec "$2" -D'


class Cluster:
    def __init__(self, script, users):
        advice = "Run: sudo apt-get install slurmctld slurm-client"
        controller = require_program("slurmctld", advice, f"{os.environ['PATH']}:/usr/sbin")
        require_program("sbatch", advice)
        if os.geteuid() != 0:
            missing("This test submits Slurm jobs as several users. Run it as root.")

        self.folder = Path(tempfile.mkdtemp(prefix="slurm-", dir="/tmp"))
        self.folder.chmod(0o755)
        self._uids = {"root": 0} | {user: FIRST_UID + number for number, user in enumerate(users)}
        passwd = self.folder / "passwd"
        passwd.write_text("".join(f"{user}:x:{uid}:{NOGROUP}::/tmp:/bin/sh\n" for user, uid in self._uids.items()))
        config = self.folder / "slurm.conf"
        config.write_text(CONFIG.format(folder=self.folder, port=reserve_port(), node_port=reserve_port()))
        config.chmod(0o644)
        (self.folder / "more.conf").write_text(MORE_CONFIG)
        (self.folder / "more.conf").chmod(0o644)
        self._environment = {"PATH": os.environ["PATH"], "SLURM_CONF": str(config)}
        self._script_time = 1_000_000_000
        self.install(script)
        self._controller = subprocess.Popen(
            ["unshare", "--mount", "sh", "-c", START, "sh", passwd, controller],
            env=self._environment,
            cwd=self.folder,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        try:
            wait_for(self._is_up, "slurmctld", interval=0.1)
        except BaseException:
            self.stop()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()

    def stop(self):
        self._controller.kill()
        self._controller.wait()
        shutil.rmtree(self.folder)

    def _is_up(self):
        assert self._controller.poll() is None, f"slurmctld exited:\n{self.log()}"
        return "Running as primary" in self.log() and self.run("scontrol", "ping").returncode == 0

    def install(self, script):
        """slurmctld reloads the script only when its mtime, in whole seconds, has grown."""
        path = self.folder / "job_submit.lua"
        path.write_text(script)
        self._script_time += 1
        os.utime(path, (self._script_time, self._script_time))

    def log(self):
        path = self.folder / "log"
        return path.read_text() if path.exists() else ""

    def run(self, *command, user="root"):
        return subprocess.run(
            command,
            env=self._environment,
            user=self._uids[user],
            group=NOGROUP,
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=60,
        )

    def sbatch(self, user, *options):
        return self.run("sbatch", "--parsable", "--hold", "--wrap=true", *options, user=user)

    def submit(self, user, *options):
        """The id of a job that must be accepted."""
        result = self.sbatch(user, *options)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def update(self, user, job_id, *changes):
        return self.run("scontrol", "update", f"JobId={job_id}", *changes, user=user)

    def job(self, job_id):
        return dict(re.findall(r"(\S+?)=(\S*)", self.run("scontrol", "show", "job", job_id).stdout))
