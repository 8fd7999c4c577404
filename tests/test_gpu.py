import copy

import pytest
import torch

from aug_mae import AugMAE, LinearProbe
from aug_mae.data.base_module import MemoryDataModule
from aug_mae.masking import Mask
from aug_mae.nn.layerwise import layerwise_forward
from support import QUICK, awkward_data, community_graph, results, trainer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("encoder", ["gat", "gcn", "gin"])
def test_loss_gradients_and_embeddings_equal_the_cpus(encoder, sparse):
    data, hidden = awkward_data(sparse), (torch.rand(30) < 0.5).double()
    on_cpu = AugMAE(40, encoder=encoder, hidden_dim=8, dropout=0.0, attention_dropout=0.0).double()
    found = []
    for model in (on_cpu, copy.deepcopy(on_cpu).cuda()):
        graph, mask = model.prepare(data), Mask(hidden.to(model.device, copy=True).requires_grad_())
        z = model.encode_masked(graph, mask)
        loss = model.reconstruction_loss(graph, mask, z) + model.uniformity_loss(graph, mask, z)
        inputs = [mask.values, *model.parameters()]
        gradients = torch.autograd.grad(loss, inputs, materialize_grads=True)
        in_blocks = layerwise_forward(
            model.encoder.eval(), data.x, data.edge_index, block_values=80
        )
        found.append([loss, *gradients, model.embed(data), in_blocks])
    torch.testing.assert_close(*found, check_device=False)


@pytest.mark.parametrize("mode", ["full", "sampled", "clusters"])
@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
def test_training_learns(precision, mode):
    data, probe = MemoryDataModule(community_graph(300), mode=mode), LinearProbe()
    runner = trainer(30, probe, accelerator="cuda", precision=precision)
    runner.fit(AugMAE(16, hidden_dim=32, lr=0.01, drop_edge_rate=0.1), datamodule=data)
    assert probe.scores["test/accuracy"] > 0.9


def test_a_gpus_checkpoint_scores_the_same_on_the_cpu(cli):
    cli("fit", *QUICK, "--trainer.accelerator=cuda", "--run_dir=run")
    printed = cli("test", "--ckpt_path=run/checkpoints/last.ckpt", "--trainer.accelerator=cpu")
    score = float(printed.splitlines()[-1].split()[2])
    assert score == pytest.approx(100 * results("run")["test/accuracy"], abs=1)
