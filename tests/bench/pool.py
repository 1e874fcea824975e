"""A pool of real HTCondor daemons on loopback.

The host "cm" runs the collector, the negotiator and a schedd. A node has 2 cores and 4096 MB unless its config says
otherwise. Every host has its own process namespace, so that ending it leaves nothing behind, and sees the pool's
own /etc/passwd, so that the pool's users never exist on the machine.
"""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from tests.bench.condor_config import DOMAIN, host_config
from tests.bench.install import condor_root
from tests.bench.ports import reserve_port
from tests.bench.programs import missing
from tests.bench.waiting import wait_for

IDLE, RUNNING, REMOVED, COMPLETED, HELD, SUSPENDED = 1, 2, 3, 4, 5, 7

POLICY_FILE = "zz-poolpolicy.conf"
FIRST_UID = 40000
NOGROUP = 65534

ENTER_ROOT = """
set -e
root=$1 passwd=$2
shift 2
mount --no-mtab --bind "$passwd" "$root/etc/passwd"
mount --no-mtab -t proc proc "$root/proc"
if [ "$root" != / ]; then
    for folder in dev sys tmp; do mount --no-mtab --rbind "/$folder" "$root/$folder"; done
fi
exec chroot "$root" "$@"
"""

INVALIDATE = 'MyType = "Query"\nTargetType = "Machine"\nRequirements = Machine == "{}"\n'

SLEEP_JOB = """
executable = /bin/sleep
arguments = 3600
transfer_executable = false
initialdir = /tmp
request_memory = 16
request_disk = 16
"""


class Pool:
    def __init__(self, config="", *, default_timers=False, daemons=("COLLECTOR", "NEGOTIATOR", "SCHEDD")):
        """`config` is for the host "cm"; `default_timers` is for every startd."""
        self.root = condor_root()
        if self.root is None:
            missing("This test needs HTCondor's daemons. Run: sudo python3 -m tests.bench.install")
        if os.geteuid() != 0:
            missing("This test runs HTCondor jobs as several users. Run it as root.")

        self.default_timers = default_timers
        self.address = f"127.0.0.1:{reserve_port()}"
        # /tmp is the one folder that the daemons share with this machine.
        self.folder = Path(tempfile.mkdtemp(prefix="pool-", dir="/tmp"))
        self.folder.chmod(0o755)
        self._passwd = Path(shutil.copy(self.root / "etc/passwd", self.folder))
        self._hosts = {}
        self._schedd_hosts = []
        try:
            self._start_host("cm", daemons, config)
            wait_for(lambda: self.run("condor_status", "-any", check=False).returncode == 0, "the collector")
            if "SCHEDD" in daemons:
                self._wait_for_schedd("cm")
            if "NEGOTIATOR" in daemons:
                wait_for(lambda: self.ads("condor_status", "-negotiator"), "the negotiator")
        except BaseException:
            self.stop()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()

    def stop(self):
        for host in list(self._hosts):
            self.kill_host(host)
        shutil.rmtree(self.folder)

    # Hosts

    def add_node(self, name, policy_text="", config="", *, later="", gpus=0, wait=True):
        """Start a worker node. Its own `config` is read before our file `policy_text`, and `later` after it.

        The GPUs are fakes. `gpus` is their number, or a list with the properties of each, such as "Capability=8.0".
        """
        self.write_policy(name, policy_text)
        if later:
            self.write_later(name, later)
        if gpus:
            config = f"MACHINE_RESOURCE_INVENTORY_GPUs = {self._gpu_inventory(name, gpus)}\n{config}"
        self._start_host(name, ["STARTD"], config)
        if wait:
            self.wait_for_node(name)

    def wait_for_node(self, name):
        return wait_for(lambda: self.slots(name), f"the slots of {name}")

    def wait_for_masters(self, *hosts):
        """Waits for those of `hosts`, or of all. A master reports some seconds after the daemons that it starts."""
        wanted = {self.machine(host) for host in hosts or self._hosts}
        wait_for(lambda: wanted <= {ad["Machine"] for ad in self.ads("condor_status", "-master")}, "the masters")

    def add_schedd(self, name, config=""):
        self._start_host(name, ["SCHEDD"], config)
        self._wait_for_schedd(name)

    def kill_host(self, host):
        """Cut the power: the collector keeps the host's ads."""
        namespace = self._hosts.pop(host)
        for first_process in _children(namespace.pid):
            os.kill(first_process, signal.SIGKILL)
        try:
            namespace.wait(10)
        except subprocess.TimeoutExpired:
            namespace.kill()
            namespace.wait()
        if host in self._schedd_hosts:
            self._schedd_hosts.remove(host)

    def machine(self, host):
        """The host's name in ads: a slot's Machine, or a schedd's Name."""
        return f"{host}.{DOMAIN}"

    def config_dir(self, host):
        folder = self.folder / host / "config.d"
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def write_policy(self, host, text, name=POLICY_FILE):
        (self.config_dir(host) / name).write_text(text)

    def write_later(self, host, text):
        """Sets the host's LOCAL_CONFIG_FILE, which is read after the whole config folder."""
        (self.config_dir(host).parent / "later.conf").write_text(f"{text}\n")
        self.write_policy(host, f"LOCAL_CONFIG_FILE = {self.folder / host / 'later.conf'}\n", "00-later.conf")

    def restart_startd(self, *hosts):
        """Kills their jobs, and waits for the new startds' slots."""
        old = {host: max(slot["DaemonStartTime"] for slot in self.slots(host)) for host in hosts}
        wait_for(lambda: time.time() > max(old.values()) + 1, "a later second")
        for host in hosts:
            self.kill_host(host)
            self.run("condor_advertise", "INVALIDATE_STARTD_ADS", "-", stdin=INVALIDATE.format(self.machine(host)))
            self._run_host(host)
        for host in hosts:
            wait_for(lambda h=host: {slot["DaemonStartTime"] > old[h] for slot in self.slots(h)} == {True}, host)

    def reconfig(self, host):
        """Ask the host's daemons to read their config again. They do so a moment after this returns."""
        os.kill(self.pid(host, "master"), signal.SIGHUP)

    def log(self, host, name):
        """A daemon's log, such as "StartLog"."""
        return (self.folder / host / "log" / name).read_text()

    def pid(self, host, daemon):
        """The process id of a daemon such as "schedd", or None when it is not running."""
        generation = [self._hosts[host].pid]
        while generation:
            for pid in generation:
                with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                    if Path(f"/proc/{pid}/exe").readlink().name == f"condor_{daemon}":
                        return pid
            generation = [child for pid in generation for child in _children(pid)]
        return None

    @contextlib.contextmanager
    def frozen(self, host, daemon):
        """Meanwhile the daemon accepts connections and never answers."""
        pid = self.pid(host, daemon)
        os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(pid, signal.SIGCONT)

    # Commands

    def run(self, *command, host="cm", user=None, stdin=None, check=True):
        """Run a command with the host's config, as root or as a user, who is created if need be."""
        if user:
            command = ("setpriv", f"--reuid={self._uid(user)}", f"--regid={NOGROUP}", "--clear-groups", *command)
        result = subprocess.run(
            ["unshare", "--mount", *self._in_root(*command)],
            env=self._environment(host),
            input=stdin,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert result.returncode == 0 or not check, f"{command} failed: {result.stdout}{result.stderr}"
        return result

    def ads(self, *command, host="cm"):
        """The ads that a command such as condor_status lists, as dicts."""
        return json.loads(self.run(*command, "-json", host=host).stdout.strip() or "[]")

    def slots(self, host=None):
        constraint = f'Machine == "{self.machine(host)}"' if host else "true"
        return self.ads("condor_status", "-constraint", constraint)

    # Jobs

    def try_submit(self, user, lines="", *, count=1, schedd="cm"):
        """The outcome of condor_submit, for a job that the schedd may refuse."""
        description = f"{SLEEP_JOB}{lines}\nqueue {count}\n"
        return self.run("condor_submit", "-terse", "-", host=schedd, user=user, stdin=description, check=False)

    def submit(self, user, lines="", *, count=1, schedd="cm"):
        """Queue a job that sleeps for an hour, and return its id (the first one's, of several)."""
        result = self.try_submit(user, lines, count=count, schedd=schedd)
        assert result.returncode == 0, result.stderr
        return result.stdout.split()[0]

    def jobs(self, schedd="cm"):
        return self.ads("condor_q", "-allusers", host=schedd)

    def job(self, job_id, schedd="cm"):
        """The job's ad, or None once it has left the queue."""
        return next(iter(self.ads("condor_q", job_id, host=schedd)), None)

    def status(self, job_id, schedd="cm"):
        return (self.job(job_id, schedd) or {}).get("JobStatus")

    def remove(self, *job_ids, schedd="cm"):
        """Remove these jobs, or all, and wait until they have left the queue."""
        selection = job_ids or ["-all"]
        self.run("condor_rm", *selection, host=schedd, check=bool(job_ids))
        wait_for(lambda: not self.ads("condor_q", *selection, host=schedd), "the jobs to leave the queue")

    def wait_for_status(self, job_id, status, schedd="cm"):
        wait_for(lambda: self.status(job_id, schedd) == status, f"job {job_id} to have status {status}")

    def wait_until_running(self, *job_ids, schedd="cm"):
        """Wait until the jobs execute. Status alone turns to running before the node has agreed to start one."""

        def executes(job_id):
            job = self.job(job_id, schedd) or {}
            constraint = f'GlobalJobId == "{job.get("GlobalJobId")}" && Activity =!= "Idle"'
            return job.get("JobStatus") == RUNNING and self.ads("condor_status", "-constraint", constraint)

        for job_id in job_ids:
            wait_for(lambda job_id=job_id: executes(job_id), f"job {job_id} to run")

    def wait_for_negotiation(self, cycles=2):
        """Wait for whole negotiation cycles that began after the collector knew of every idle job."""
        wait_for(self._collector_knows_the_idle_jobs, "the submitter ads to count every idle job")
        earlier = len(self.log("cm", "NegotiatorLog"))

        def finished_cycles():
            since_next_start = self.log("cm", "NegotiatorLog")[earlier:].partition("Started Negotiation Cycle")[2]
            return since_next_start.count("Finished Negotiation Cycle")

        wait_for(lambda: finished_cycles() >= cycles, f"{cycles} negotiation cycles", interval=0.1)

    def _collector_knows_the_idle_jobs(self):
        advertised = sum(ad["IdleJobs"] for ad in self.ads("condor_status", "-submitters"))
        need_a_slot = "JobStatus == 1 && !member(JobUniverse, {7, 9, 12})"
        queues = (
            self.ads("condor_q", "-allusers", "-constraint", need_a_slot, host=host) for host in self._schedd_hosts
        )
        return advertised == sum(map(len, queues))

    # Plumbing

    def _start_host(self, name, daemons, config):
        home = self.folder / name
        self.write_policy(name, f"{config}\n", "10-local.conf")
        for folder in ("log", "spool", "execute"):
            (home / folder).mkdir()
            os.chown(home / folder, self._uid("condor"), -1)
        (home / "condor_config").write_text(
            host_config(
                name=name, home=home, collector=self.address, daemons=daemons, default_timers=self.default_timers
            )
        )
        self._run_host(name)

    def _run_host(self, name):
        home = self.folder / name
        # The shell stays as the namespace's first process, which reaps orphans and takes the rest with it.
        master = self._in_root("sh", "-c", "condor_master -f & wait; exec sleep infinity")
        with (home / "log/output").open("w") as output:
            self._hosts[name] = subprocess.Popen(
                ["setpriv", "--pdeathsig=KILL", "unshare", "--mount", "--pid", "--kill-child", *master],
                env=self._environment(name),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def _wait_for_schedd(self, host):
        constraint = f'Name == "{self.machine(host)}"'
        wait_for(lambda: self.ads("condor_status", "-schedd", "-constraint", constraint), f"the schedd of {host}")
        self._schedd_hosts.append(host)

    def _gpu_inventory(self, host, gpus):
        properties = [""] * gpus if isinstance(gpus, int) else gpus
        ids = [f"{number:08x}" for number in range(1, len(properties) + 1)]
        lines = [f'DetectedGPUs="{", ".join(f"GPU-{each}" for each in ids)}"']
        lines += [f'GPU_{each}=[id="GPU-{each}"; {text}]' for each, text in zip(ids, properties, strict=True) if text]
        script = self.folder / host / "list-gpus"
        script.write_text("#!/bin/sh\n" + "".join(f"echo '{line}'\n" for line in lines))
        script.chmod(0o755)
        return script

    def _uid(self, user):
        entries = [line.split(":") for line in self._passwd.read_text().splitlines()]
        uids = {entry[0]: int(entry[2]) for entry in entries}
        if user not in uids:
            uids[user] = min(set(range(FIRST_UID, NOGROUP)) - set(uids.values()))
            with self._passwd.open("a") as passwd:
                passwd.write(f"{user}:x:{uids[user]}:{NOGROUP}::/tmp:/bin/sh\n")
        return uids[user]

    def _in_root(self, *command):
        return ["sh", "-c", ENTER_ROOT, "sh", self.root, self._passwd, *command]

    def _environment(self, host):
        return {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "CONDOR_CONFIG": str(self.folder / host / "condor_config")}


def _children(pid):
    listing = subprocess.run(["pgrep", "--parent", str(pid)], capture_output=True, text=True)
    return [int(child) for child in listing.stdout.split()]
