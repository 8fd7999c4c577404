"""Starting and ending the processes of a run."""

import multiprocessing
import os
import runpy
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from lightning.fabric.utilities.rank_zero import rank_zero_only


def _environment(more):
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    usual = {"PYTHONPATH": os.pathsep.join(sys.path), "GLOO_SOCKET_IFNAME": loopback}
    return os.environ | usual | more


def launch(*args, **environment):
    """Python, from its very start."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([sys.executable, *args], env=_environment(environment), **pipes)


class Forked:
    """An aug-mae command in a process group of its own, which is spared seconds of imports."""

    def __init__(self, *args, **environment):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["aug_mae.cli.fit"])
        handle, self.log = tempfile.mkstemp(".log")
        os.close(handle)
        job = list(map(str, args)), _environment(environment), self.log
        self.process = context.Process(target=_run_command, args=job)
        self.process.start()
        self.kill = self.process.kill

    def communicate(self, timeout):
        self.process.join(timeout)
        self.returncode, output = self.process.exitcode, Path(self.log).read_text()
        Path(self.log).unlink()
        return output, None


def _run_command(args, environment, log):
    os.setsid()
    os.environ.clear()
    os.environ.update(environment)
    for stream in (1, 2):
        os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), stream)
    rank_zero_only.rank = int(environment.get("SLURM_PROCID", 0))  # Lightning's import reads it.
    multiprocessing.set_start_method(None, force=True)
    tempfile.tempdir, sys.argv[1:] = None, args
    runpy.run_module("aug_mae", run_name="__main__", alter_sys=True)


def finish(process, status=0):
    try:
        output = process.communicate(timeout=240)[0]
    finally:
        process.kill()
    assert process.returncode == status, output
    return output


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])
