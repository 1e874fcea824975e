"""Runs one of our modules in a process of its own, because calls into the bindings cannot be interrupted."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

_IMPORT_ROOT = str(Path(__file__).resolve().parents[3])


def run_module(
    module: str, *, stdin: str, environment: Mapping[str, str], timeout: float
) -> subprocess.CompletedProcess[str]:
    """At the deadline the process and all that it forked are killed, and the return code is -SIGKILL."""
    path = os.pathsep.join(filter(None, [_IMPORT_ROOT, os.environ.get("PYTHONPATH")]))
    with subprocess.Popen(
        [sys.executable, "-P", "-m", module],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        # numpy's thread pool would make it unsafe for the module to fork.
        env={**environment, "PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"},
        process_group=0,
    ) as process:
        try:
            stdout, stderr = process.communicate(stdin, timeout)
        except subprocess.TimeoutExpired:
            stdout = stderr = ""
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
        return subprocess.CompletedProcess(process.args, process.wait(), stdout, stderr)
