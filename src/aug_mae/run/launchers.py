"""What torchrun and SLURM have already decided about a run's processes."""

import hashlib
import os
import secrets
import subprocess
import zlib
from pathlib import Path
from typing import Any

from lightning.pytorch.plugins.environments import (
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)

from aug_mae.errors import InputError

_LAUNCH = "AUG_MAE_LAUNCH"


def slurm_job() -> str | None:
    return os.environ.get("SLURM_JOB_ID")


def is_requeued() -> bool:
    return slurm_job() is not None and int(os.environ.get("SLURM_RESTART_COUNT", 0)) > 0


def requeue() -> None:
    subprocess.run(["scontrol", "requeue", str(slurm_job())], check=False)


def local_rank() -> int:
    """This process's place among those of the run on this machine."""
    in_slurm = os.environ.get("SLURM_LOCALID", 0) if _slurm_tasks() > 1 else 0
    return int(os.environ.get("LOCAL_RANK", in_slurm))


def local_processes(num_nodes: int = 1) -> int:
    """How many a launcher has started on this machine."""
    variables = os.environ
    if TorchElasticEnvironment.detect():
        return int(variables["LOCAL_WORLD_SIZE"])
    machines = variables.get("SLURM_STEP_NUM_NODES") or variables.get("SLURM_NNODES") or num_nodes
    return max(1, _slurm_tasks() // int(machines))


def launch_name() -> str:
    """One that this machine's ranks share, however they were started, and no other run has."""
    variables = os.environ
    if TorchElasticEnvironment.detect():  # Each launch has a folder, with one inside for each rank.
        folder = Path(variables.get("TORCHELASTIC_ERROR_FILE", "")).parent.parent
        names = [str(folder), variables["TORCHELASTIC_RUN_ID"], variables["MASTER_PORT"]]
    elif _slurm_tasks() > 1:
        parts = ("CLUSTER_NAME", "JOB_ID", "STEP_ID", "RESTART_COUNT", "NODEID")
        names = [variables.get(f"SLURM_{part}", "") for part in parts]
    else:  # The first rank starts the others, which inherit this.
        if not local_rank():
            variables[_LAUNCH] = secrets.token_hex(8)
        names = [variables.get(_LAUNCH, "")]
    return hashlib.sha256(" ".join(names).encode()).hexdigest()[:16]


def meeting_point() -> tuple[str, int, bool] | None:
    """The host and the port where a run's ranks meet, and whether this process serves them."""
    variables = os.environ
    if TorchElasticEnvironment.detect():
        is_served = variables.get("TORCHELASTIC_USE_AGENT_STORE") == "True"
        is_host = variables["RANK"] == "0" and not is_served
    elif _slurm_tasks() > 1:
        slurm = process_settings(1, 1)["plugins"][0]
        return slurm.main_address, slurm.main_port, not slurm.global_rank()
    elif {"NODE_RANK", "MASTER_PORT"} <= set(variables):
        is_host = variables["NODE_RANK"] == "0" and not local_rank()
    else:
        return None
    return variables.get("MASTER_ADDR", "127.0.0.1"), int(variables["MASTER_PORT"]), is_host


def random_seed() -> int:
    """One that all ranks of a run share, as does a job that was requeued."""
    variables = os.environ
    if job := slurm_job():
        return zlib.crc32(job.encode())
    if TorchElasticEnvironment.detect() and int(variables["WORLD_SIZE"]) > 1:
        raise InputError(
            "Under torchrun each rank would draw its own seed. Give seed_everything one."
        )
    if local_rank() and "PL_GLOBAL_SEED" in variables:  # The first rank has started this one.
        return int(variables["PL_GLOBAL_SEED"])
    return secrets.randbits(32)


def process_settings(devices: Any, num_nodes: int) -> dict[str, Any]:
    """The Trainer's settings that make one run of all the processes that a launcher has started."""
    variables, local = os.environ, local_processes(num_nodes)
    if TorchElasticEnvironment.detect():
        total = int(variables["WORLD_SIZE"])
        environment: Any = TorchElasticEnvironment()
    elif (total := _slurm_tasks()) > 1:
        variables.setdefault("SLURM_NTASKS_PER_NODE", str(local))  # Lightning insists on it.
        # `RunCheckpoint` answers the signal to requeue, with a checkpoint in the run's own folder.
        environment = SLURMEnvironment(auto_requeue=False)
    else:
        return {"plugins": [LightningEnvironment()]} if "SLURM_NTASKS" in variables else {}
    if total % local or (isinstance(devices, int) and devices not in (-1, 1, local)):
        raise InputError(
            f"The launcher started {total} processes, {local} on this machine, and trainer.devices "
            f"is {devices}. Start as many on each machine as it has devices."
        )
    devices = devices if isinstance(devices, list) else local
    return {"devices": devices, "num_nodes": total // local, "plugins": [environment]}


def _slurm_tasks() -> int:
    """Only srun starts the tasks. A batch script is one process, however many it has asked for."""
    variables = os.environ
    if "SLURM_STEP_NUM_TASKS" in variables:
        return int(variables["SLURM_STEP_NUM_TASKS"])
    is_batch_script = "SLURM_JOB_ID" in variables and "SLURM_STEP_ID" not in variables
    is_ranked = {"SLURM_NTASKS_PER_NODE", "SLURM_PROCID"} <= set(variables)
    return int(variables.get("SLURM_NTASKS", 1)) if is_ranked and not is_batch_script else 1
