"""AUG-MAE: a graph masked autoencoder with adversarial masks and a uniformity regulariser."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch_geometric.data import Data

from aug_mae import losses
from aug_mae.errors import require_choice, require_optional_counts, require_range
from aug_mae.masking import Mask, MaskGenerator, blend, corrupt, draw_substitutes, sample_mask
from aug_mae.methods.base import Method
from aug_mae.nn.decoder import Decoder, Reconstruction
from aug_mae.nn.features import Linear
from aug_mae.nn.graph import PreparedBatch
from aug_mae.nn.stack import LayerType, Stack, pool
from aug_mae.seeding import seeded


class AugMAE(Method):
    """Encoder, decoder and mask generator, updated in turn.

    `alpha`, the generator's share in the masks, is 0.5 unless an `AlphaSchedule` moves it.

    Args:
        in_features: Width of the node features.
        decoder: Type of the decoder's layer, if not the encoder's.
        mask_rate: Probability that a random mask hides a node.
        replace_rate: Share of hidden nodes that show a random node's features, not the token.
        drop_edge_rate: Share of edges that the encoder does not see.
        sce_exponent: Power of the cosine error (gamma).
        adversarial: Build and train the mask generator.
        generator: Type of the generator's layers, if not the encoder's.
        generator_dim: Its width, if not `hidden_dim`.
        generator_layers: Its depth, if not `num_layers`.
        generator_lr: Its learning rate.
        generator_weight_decay: Its weight decay, if not `weight_decay`.
        ratio_weight: Weight of the penalty on the generator's mask rate (lambda 1).
        gumbel_temperature: Temperature of the mask's relaxation (tau).
        uniformity_weight: Weight of the regulariser (lambda 2). Zero turns it off.
        uniformity_temperature: Sharpness of its kernel (t).
        uniformity_head_dim: Width of the head before it. None applies it to the embeddings.
        uniformity_samples: Rows on which it is estimated each step. None takes all.
    """

    def __init__(
        self,
        in_features: int,
        *,
        decoder: LayerType | None = None,
        mask_rate: float = 0.5,
        replace_rate: float = 0.0,
        drop_edge_rate: float = 0.0,
        sce_exponent: float = 3.0,
        adversarial: bool = True,
        generator: LayerType | None = None,
        generator_dim: int | None = None,
        generator_layers: int | None = None,
        generator_lr: float = 1e-4,
        generator_weight_decay: float | None = None,
        ratio_weight: float = 1.0,
        gumbel_temperature: float = 1.0,
        uniformity_weight: float = 5e-3,
        uniformity_temperature: float = 2.0,
        uniformity_head_dim: int | None = 64,
        uniformity_samples: int | None = 1024,
        **kwargs: Any,
    ) -> None:
        super().__init__(in_features, **kwargs)
        options = self.hparams
        require_choice("decoder", decoder or options["encoder"], LayerType)
        require_range("mask_rate", mask_rate, 0, 1)
        require_range("replace_rate", replace_rate, 0, 1)
        require_range("drop_edge_rate", drop_edge_rate, 0, 1)
        require_range("sce_exponent", sce_exponent, 1)
        require_range("generator_lr", generator_lr, 0, ends="(]")
        require_range("generator_weight_decay", generator_weight_decay or 0, 0)
        require_range("ratio_weight", ratio_weight, 0)
        require_range("gumbel_temperature", gumbel_temperature, 0, ends="(]")
        require_range("uniformity_weight", uniformity_weight, 0)
        require_range("uniformity_temperature", uniformity_temperature, 0, ends="(]")
        optional_sizes = {
            "generator_dim": generator_dim,
            "generator_layers": generator_layers,
            "uniformity_head_dim": uniformity_head_dim,
            "uniformity_samples": uniformity_samples,
        }
        require_optional_counts(optional_sizes)

        self.mask_rate, self.replace_rate = mask_rate, replace_rate
        self.drop_edge_rate, self.sce_exponent = drop_edge_rate, sce_exponent
        self.generator_lr, self.generator_weight_decay = generator_lr, generator_weight_decay
        self.ratio_weight, self.gumbel_temperature = ratio_weight, gumbel_temperature
        self.uniformity_weight, self.uniformity_samples = uniformity_weight, uniformity_samples
        self.uniformity_temperature = uniformity_temperature
        self.alpha = 0.5 if adversarial else 0.0

        embedding_dim, width = self.encoder.out_features, options["hidden_dim"]
        self.token = nn.Parameter(torch.zeros(1, in_features))
        self.bridge = Linear(embedding_dim, width, bias=False)
        self.decoder = Decoder(
            decoder or options["encoder"], width, in_features, self.layer_options
        )

        self.uniformity_head: nn.Module = nn.Identity()
        if uniformity_weight and uniformity_head_dim:
            head = Linear(embedding_dim, uniformity_head_dim, bias=False)
            self.uniformity_head = nn.Sequential(head, nn.ReLU())

        self.generator: MaskGenerator | None = None
        if adversarial:
            layer_type, width = generator or options["encoder"], generator_dim or width
            self.require_layers("generator", layer_type, generator_dim=width)
            widths = [in_features, *[width] * (generator_layers or options["num_layers"])]
            self.generator = MaskGenerator(Stack(layer_type, widths, self.layer_options))

    def configure_optimizers(self) -> list[Optimizer]:
        if self.generator is None:
            return super().configure_optimizers()
        autoencoder = (p for n, p in self.named_parameters() if not n.startswith("generator."))
        decay = self.hparams["weight_decay"]
        own_decay = decay if self.generator_weight_decay is None else self.generator_weight_decay
        return [
            self.adam(autoencoder, self.hparams["lr"], decay),
            self.adam(self.generator.parameters(), self.generator_lr, own_decay),
        ]

    def training_step(self, batch: Data, batch_idx: int) -> None:
        graph = self.prepare(batch)
        optimizers: Any = self.optimizers() if self.generator else [self.optimizers()]

        # The generator, against a fixed autoencoder, seeks masks that are hard to rebuild.
        if self.generator is not None:
            with self.toggled_optimizer(optimizers[1]):
                generator_loss = self.generator_loss(graph)
                self.descend(optimizers[1], generator_loss)

        # The autoencoder, against a fixed generator, learns from a fresh mask.
        with self.toggled_optimizer(optimizers[0]):
            terms = self.autoencoder_terms(graph)
            self.descend(optimizers[0], terms["train/loss"])

        if self.generator is not None:
            terms["train/generator_loss"] = generator_loss
        self.record(terms)

    def generator_loss(self, graph: PreparedBatch) -> Tensor:
        mask, adversarial = self.draw_mask(graph)
        reconstruction = self.reconstruction_loss(graph, mask, self.encode_masked(graph, mask))
        return self.ratio_weight * losses.ratio_penalty(adversarial) - reconstruction

    def autoencoder_terms(self, graph: PreparedBatch) -> dict[str, Tensor]:
        """The autoencoder's loss under `train/loss`, with its parts and the mask's statistics."""
        with torch.no_grad():
            mask, adversarial = self.draw_mask(graph)
        z = self.encode_masked(graph, mask)
        loss = self.reconstruction_loss(graph, mask, z)
        terms = {"train/reconstruction": loss, "mask/rate": mask.values.mean()}
        if self.uniformity_weight:
            terms["train/uniformity"] = uniformity = self.uniformity_loss(graph, mask, z)
            loss = loss + (1 - self.alpha) * self.uniformity_weight * uniformity
        if self.generator is not None:
            terms["mask/spread"] = adversarial.std(correction=0)
        return {"train/loss": loss, **terms}

    def draw_mask(self, graph: PreparedBatch) -> tuple[Mask, Tensor]:
        """A mask, and the generator's probabilities before they were blended."""
        if self.generator is None:
            adversarial = self.token.new_full((graph.num_nodes,), self.mask_rate)
        else:
            adversarial = self.generator(graph)
        probability = blend(self.mask_rate, adversarial, self.alpha)
        return sample_mask(probability, self.gumbel_temperature), adversarial

    def encode_masked(self, graph: PreparedBatch, mask: Mask) -> Tensor:
        replace_rate, drop_edge_rate = (
            (self.replace_rate, self.drop_edge_rate) if self.training else (0, 0)
        )
        substitutes = draw_substitutes(graph.num_nodes, replace_rate, self.device)
        corrupted = corrupt(graph.features, mask, self.token, substitutes)
        return self.encoder(corrupted, graph.adjacency.drop_edges(drop_edge_rate))

    def decode(self, graph: PreparedBatch, mask: Mask, z: Tensor, rows: Tensor) -> Reconstruction:
        # Hidden rows are zeroed again, except for an MLP, so the bridge need not compute them.
        read = rows if self.decoder.layer_type == "mlp" else mask.visible
        code = self.bridge(z.index_select(0, read))
        return self.decoder(code, mask.is_visible, graph.adjacency, rows)

    def reconstruction_loss(self, graph: PreparedBatch, mask: Mask, z: Tensor) -> Tensor:
        hidden = mask.hidden(among_first=graph.num_seeds)
        errors = losses.cosine_error(self.decode(graph, mask, z, hidden), graph.features[hidden])
        return losses.scaled_cosine_error(errors, mask.values[hidden], self.sce_exponent)

    def uniformity_loss(self, graph: PreparedBatch, mask: Mask, z: Tensor) -> Tensor:
        count = graph.num_seeds
        if graph.graph_index is not None:  # Each graph's visible nodes, if it has any.
            graphs, index = graph.graph_index[mask.visible].unique(return_inverse=True)
            count = len(graphs)
            z = pool(z.index_select(0, mask.visible), index, count, self.pooling)
        z = z.index_select(0, torch.randperm(count, device=z.device)[: self.uniformity_samples])
        return losses.uniformity(self.uniformity_head(z), self.uniformity_temperature)

    def reconstruction_error(self, batch: Data) -> Tensor:
        """Each node's `1 - cos` to its rebuilt features, from 0 to 2: high for an odd node.

        The mean of two rounds, each of which hides every node once, a fifth of them at a time.
        """
        rounds, groups = 2, 5
        with self.evaluating(), seeded(self.seed, device=self.device):
            graph = self.prepare(batch)
            total = self.token.new_zeros(graph.num_seeds)
            for _ in range(rounds):
                group = torch.randperm(graph.num_nodes, device=self.device) % groups
                for turn in range(groups):
                    mask = Mask((group == turn).to(total.dtype))
                    hidden = mask.hidden(among_first=graph.num_seeds)
                    rebuilt = self.decode(graph, mask, self.encode_masked(graph, mask), hidden)
                    total[hidden] += losses.cosine_error(rebuilt, graph.features[hidden])
        return (total / rounds).to(batch.x.device)
