"""Real processes on the CPU."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch

from aug_mae.seeding import seeded
from support import EXAMPLES, assert_identical, checkpoint, miniatures, results, two_processes
from support.processes import Forked, finish, free_port, launch
from support.runs import GRAPHS, RESUME, callback

DDP = ["--config=overlays/ddp", "--trainer.accelerator=cpu", "--trainer.devices=2"]


def torchrun():
    address = ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    return ["-m", "torch.distributed.run", "--nproc-per-node=2", *address]


def one_process_with_averaged_gradients():
    model, data = two_processes.build()
    model.alpha = two_processes.ALPHA
    autoencoder, generator = (part["optimizer"] for part in model.configure_optimizers())
    updates = [
        (generator, lambda replica, graph: replica.generator_loss(graph)),
        (autoencoder, lambda replica, graph: replica.autoencoder_terms(graph)["train/loss"]),
    ]

    def batches(rank, epoch):
        loader = data.train_dataloader()
        none = SimpleNamespace(ready=0)
        progress = SimpleNamespace(batch_progress=SimpleNamespace(current=none, total=none))
        loop = SimpleNamespace(epoch_loop=progress)
        loader.trainer = SimpleNamespace(
            world_size=2, global_rank=rank, current_epoch=epoch, fit_loop=loop
        )
        return list(loader)

    for epoch in range(two_processes.EPOCHS):
        shares = [batches(rank, epoch) for rank in (0, 1)]
        seeds = torch.cat([b.n_id[: b.batch_size] for share in shares for b in share])
        assert sorted(seeds.tolist()) == list(range(120))
        for index, pair in enumerate(zip(*shares, strict=True)):
            states = []
            for rank in (0, 1):
                with seeded(model.seed, rank, epoch, index):
                    states.append(torch.get_rng_state())
            assert not torch.equal(*states)
            for optimizer, loss in updates:
                model.zero_grad()
                for rank, batch in enumerate(pair):
                    torch.set_rng_state(states[rank])
                    (loss(model, model.prepare(batch)) / 2).backward()
                    states[rank] = torch.get_rng_state()
                optimizer.step()
    return dict(model.named_parameters())


@pytest.mark.slow
def test_two_processes_under_torchrun_end_where_one_does_with_averaged_gradients():
    finish(launch(*torchrun(), two_processes.__file__))
    first, second = torch.load("rank-0.pt"), torch.load("rank-1.pt")
    assert_identical(first, second)
    expected = one_process_with_averaged_gradients()
    torch.testing.assert_close({name: first[name] for name in expected}, expected)

    torch.testing.assert_close(torch.load("share-0.pt"), two_processes.embed_in_blocks())
    assert {len(rows) for rows in torch.load("share-1.pt")} == {16}
    assert Path("group-ended").exists()


@pytest.mark.parametrize("is_launched", [True, False])
@pytest.mark.slow
def test_one_rank_reads_the_files_and_each_embeds_its_share(cli, tmp_path, is_launched):
    settings = {"callbacks": [{"class_path": "interrupting.RecordShare"}], "accelerator": "cpu"}
    settings |= {} if is_launched else {"devices": 2}  # A launcher says how many there are.
    Path("own.yaml").write_text(json.dumps({"trainer": settings}))
    (scratch := tmp_path / "scratch").mkdir()
    files = ["--edges", EXAMPLES / "edges.csv", "--nodes", EXAMPLES / "nodes.csv"]
    command = ["-m", "aug_mae", "embed", *files, "--epochs=2", "--config=own.yaml", "--out=two.npz"]
    command += [] if is_launched else ["--dim=4"]  # The ranks must agree on the narrowing map.
    finish(launch(*(torchrun() if is_launched else []), *command, TMPDIR=str(scratch)))
    assert [torch.load(f"rank-{rank}.pt") for rank in (0, 1)] == [
        {"has_read": True, "rows": 15},
        {"has_read": False, "rows": 15},
    ]
    assert not list(scratch.glob("*aug-mae*"))

    (run,) = Path("runs").iterdir()
    cli("embed", *files, "--checkpoint", run / "checkpoints/last.ckpt", "--out=one.npz")
    one, two = (np.load(f"{name}.npz")["embeddings"] for name in ("one", "two"))
    np.testing.assert_allclose(two, one, atol=1e-5)


@pytest.mark.slow
def test_a_signal_to_one_rank_saves_and_the_run_resumes_in_a_slurm_job(cli):
    miniatures.write(Path("data"), "MUTAG")
    signal = callback("SignalAt", epoch=1, rank=1)
    output = finish(Forked("fit", *GRAPHS, *DDP, signal, "--run_dir=run"), status=143)
    assert output.count("Resume with") == 1
    assert "Traceback" not in output
    assert checkpoint("run")["global_step"] == 3

    job = {"SLURM_NTASKS": "2", "SLURM_NTASKS_PER_NODE": "2", "SLURM_NODEID": "0"}
    job |= {"SLURM_JOB_NAME": "fit", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    ranks = [
        Forked(*RESUME, **job, SLURM_PROCID=rank, SLURM_LOCALID=rank, RESUMING="1") for rank in "01"
    ]
    assert ["val accuracy" in finish(rank) for rank in ranks] == [True, False]
    assert pd.read_csv("run/metrics.csv")["epoch"].tolist() == [0, 1, 2]
    assert checkpoint("run")["global_step"] == 6

    alone = cli("validate", *RESUME[3:])
    assert f"{100 * results('run')['val/accuracy']:.1f}" in alone
