"""AUG-MAE: a graph masked autoencoder with adversarial masks and a uniformity regulariser."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, Literal, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data

from aug_mae import losses
from aug_mae.errors import InputError, require_choice, require_optional_counts, require_range
from aug_mae.masking import Mask, MaskGenerator, blend, corrupt, draw_substitutes, sample_mask
from aug_mae.methods.base import Method
from aug_mae.nn.adapter import output_width, run_network
from aug_mae.nn.decoder import Decoder, DecoderType, Reconstruction
from aug_mae.nn.hops import HopStack
from aug_mae.nn.principal import SETTLING_TURNS, PrincipalDirections
from aug_mae.nn.stack import LayerType, Stack
from aug_mae.ops.adjacency import Adjacency
from aug_mae.ops.pooling import pool
from aug_mae.ops.rows import Linear, Mixture, mean_row
from aug_mae.seeding import seeded

Distance = Literal["cosine", "squared"]
Narrowing = Literal["learned", "principal"]
Ratio = Literal["probability", "mask"]


class AugMAE(Method):
    """Encoder, decoder and mask generator, updated in turn.

    `alpha`, the generator's share in the masks, is 0.5 unless an `AlphaSchedule` moves it.

    Args:
        in_features: Width of the node features.
        decoder: Type of the decoder's layer, if not the encoder's. Or a module that maps
            `(x, edge_index)` from the last hidden width back to `in_features`.
        fixed_biases: Train neither the token nor any bias of the autoencoder, and give the decoder
            the mean of the batch's features as its last one. Short runs then converge.
        mask_rate: Probability that a random mask hides a node.
        replace_rate: Share of hidden nodes that show a random node's features, not the token.
        drop_edge_rate: Share of edges that the encoder does not see.
        sce_exponent: Power of the cosine error (gamma).
        distance: The error of a rebuilt row: the paper's `1 - cos`, or the squared distance.
        visible_weight: Weight of the same loss on the visible nodes, which the paper leaves out.
        rebuild_apart: Rebuild a visible node from its own block of `hops` alone, and a hidden one
            from the hops' blocks. It acts with a `linear` or `mlp` decoder, unless a learned map
            mixes the blocks.
        narrowing: How `hops` maps its blocks to a smaller `embedding_dim`: by a map that is learned
            with the rest, or onto their principal directions, while the losses read the blocks
            themselves. A subclass of your own always has the learned one.
        adversarial: Build and train the mask generator.
        generator: Type of the generator's layers, if not the encoder's. Or a module of any width.
        generator_dim: Its width, if not `hidden_dim`.
        generator_layers: Its depth, if not `num_layers`.
        generator_lr: Its learning rate.
        generator_weight_decay: Its weight decay, if not `weight_decay`.
        ratio_weight: Weight of the penalty on the generator's mask rate (lambda 1).
        ratio_of: What that rate is: the generator's mean probability, or the share of the nodes
            that the mask hid, as on the poster.
        joint_update: Train both players in one pass, with the gradient reversed at the mask, in
            place of the paper's two passes. One optimiser then serves both.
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
        decoder: DecoderType | nn.Module | None = None,
        fixed_biases: bool = False,
        mask_rate: float = 0.5,
        replace_rate: float = 0.0,
        drop_edge_rate: float = 0.0,
        sce_exponent: float = 3.0,
        distance: Distance = "cosine",
        visible_weight: float = 0.0,
        rebuild_apart: bool = False,
        narrowing: Narrowing = "learned",
        adversarial: bool = True,
        generator: LayerType | nn.Module | None = None,
        generator_dim: int | None = None,
        generator_layers: int | None = None,
        generator_lr: float = 1e-4,
        generator_weight_decay: float | None = None,
        ratio_weight: float = 1.0,
        ratio_of: Ratio = "probability",
        joint_update: bool = False,
        gumbel_temperature: float = 1.0,
        uniformity_weight: float = 5e-3,
        uniformity_temperature: float = 2.0,
        uniformity_head_dim: int | None = 64,
        uniformity_samples: int | None = 1024,
        **kwargs: Any,
    ) -> None:
        super().__init__(in_features, **kwargs)
        require_range("mask_rate", mask_rate, 0, 1)
        require_range("replace_rate", replace_rate, 0, 1)
        require_range("drop_edge_rate", drop_edge_rate, 0, 1)
        require_range("sce_exponent", sce_exponent, 1)
        require_choice("distance", distance, Distance)
        require_range("visible_weight", visible_weight, 0)
        require_choice("narrowing", narrowing, Narrowing)
        require_range("generator_lr", generator_lr, 0, ends="(]")
        require_range("generator_weight_decay", generator_weight_decay or 0, 0)
        require_range("ratio_weight", ratio_weight, 0)
        require_choice("ratio_of", ratio_of, Ratio)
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
        self.distance, self.visible_weight = distance, visible_weight
        self.rebuild_apart = rebuild_apart
        self.ratio_of, self.joint_update, self.fixed_biases = ratio_of, joint_update, fixed_biases
        self.alpha = 0.5 if adversarial else 0.0
        self._terms: dict[str, Tensor] = {}

        is_built_in = isinstance(self.encoder, Stack)
        layer_type: Any = self.hparams["encoder"] if type(self.encoder) is Stack else "gcn"
        # Where a subclass changes a size on its way here, stored models have the unchanged one.
        given = {k: v for k, v in self._arguments.replaced.items() if isinstance(v, int) and v > 0}
        width, depth = (given.get(k, self.hparams[k]) for k in ("hidden_dim", "num_layers"))
        width = width if is_built_in else self.out_features
        code_width, self.principal = self.out_features, None
        blocks = self.encoder.block_widths if isinstance(self.encoder, HopStack) else []
        if narrowing == "principal" and self._is_ours() and sum(blocks) > self.out_features:
            code_width, self.principal = sum(blocks), PrincipalDirections(blocks)
        self.token = nn.Parameter(torch.zeros(1, in_features))
        is_direct = decoder == "linear"  # A bridge would only be one more linear map.
        self.bridge = nn.Identity() if is_direct else Linear(code_width, width, bias=False)
        self.decoder = self._build_decoder(
            layer_type if decoder is None else decoder, code_width if is_direct else width
        )
        if fixed_biases:  # Before the generator is built, so that its biases still train.
            for name, parameter in self.named_parameters():
                if name.endswith(("bias", "token")):
                    parameter.requires_grad_(False)

        self.uniformity_head: nn.Module = nn.Identity()
        if uniformity_weight and uniformity_head_dim:
            head = Linear(code_width, uniformity_head_dim, bias=False)
            self.uniformity_head = nn.Sequential(head, nn.ReLU())

        self.generator: MaskGenerator | None = None
        if adversarial:
            self.automatic_optimization &= joint_update
            generator = layer_type if generator is None else generator
            if isinstance(generator, str):
                width, depth = generator_dim or width, generator_layers or depth
                self.require_layers("generator", generator, generator_dim=width)
                generator = Stack(generator, [in_features, *[width] * depth], self.layer_options)
            assert generator is not None
            self.generator = MaskGenerator(generator, in_features)

    def _build_decoder(self, decoder: Any, width: int) -> nn.Module:
        if isinstance(decoder, str):
            require_choice("decoder", decoder, DecoderType)
            return Decoder(cast(DecoderType, decoder), width, self.in_features, self.layer_options)
        if self.fixed_biases:
            raise InputError("`fixed_biases` needs a built-in decoder. Turn it off, or name one.")
        if (found := output_width(decoder, width, "decoder")) != self.in_features:
            raise InputError(
                f"The decoder must give {self.in_features} columns, and gives {found}."
            )
        return decoder

    def configure_optimizers(self) -> Any:
        if self.generator is None:
            return super().configure_optimizers()
        autoencoder = (p for n, p in self.named_parameters() if not n.startswith("generator."))
        decay = self.generator_weight_decay
        decay = self.hparams["weight_decay"] if decay is None else decay
        if self.joint_update:
            own = {"params": self.generator.parameters(), "lr": self.generator_lr}
            return [self.scheduled_optimizer(autoencoder, own | {"weight_decay": decay})]
        generator = self.adam(self.generator.parameters(), self.generator_lr, decay)
        return [self.scheduled_optimizer(autoencoder), {"optimizer": generator}]

    def training_step(self, batch: Data, batch_idx: int) -> Tensor | None:
        graph = self.prepare(batch)
        if self.generator is None or self.joint_update:
            return self.minimise(self._terms_of_loss(graph))
        autoencoder, generator = self.trainer.optimizers

        # The generator, against a fixed autoencoder, seeks masks that are hard to rebuild.
        with self.toggled_optimizer(generator):
            generator_loss = self.generator_loss(graph)
            self.descend(generator, generator_loss)

        # The autoencoder, against a fixed generator, learns from a fresh mask.
        with self.toggled_optimizer(autoencoder):
            terms = self._terms_of_loss(graph)
            return self.minimise(terms | {"train/generator_loss": generator_loss})

    def loss(self, batch: Data) -> Tensor:
        """What the autoencoder's update lowers."""
        terms = self.autoencoder_terms(batch)
        self._terms = {name: value.detach() for name, value in terms.items()}
        return terms["train/loss"]

    def _terms_of_loss(self, graph: Data) -> dict[str, Tensor]:
        """A subclass's `loss` may build on ours, or take its place."""
        loss = self.loss(graph)
        terms, self._terms = self._terms, {}
        return terms | {"train/loss": loss}

    def after_update(self) -> None:
        super().after_update()
        if self.principal is not None:
            (basis,) = self.encoder.get_submodule("mix").parameters()  # Pruning may rename it.
            self.principal.turn(basis)

    def rehearse(self, batch: Data) -> Tensor:
        graph = self.prepare(batch)
        return self.encode_masked(graph, self._first_mask(graph))

    def fit_projection(self, batches: Iterable[Data]) -> None:
        if self.principal is None:
            return
        for count, graph in enumerate(map(self.prepare, batches), start=1):
            mask, seeds = self._first_mask(graph), slice(graph.num_seeds)
            z = self.encode_masked(graph, mask)
            self.principal.observe(z[seeds], mask.is_visible[seeds], momentum=1 / count)
        (basis,) = self.encoder.get_submodule("mix").parameters()
        for _ in range(SETTLING_TURNS):
            self.principal.turn(basis)

    def _first_mask(self, graph: Data) -> Mask:
        """As before any training: at random, and with a token of zeros."""
        self.token.zero_()
        return sample_mask(self.token.new_full((graph.num_nodes,), self.mask_rate))

    def generator_loss(self, graph: Data) -> Tensor:
        mask, adversarial = self.draw_mask(graph)
        reconstruction = self.reconstruction_loss(graph, mask, self._encode_for_loss(graph, mask))
        return self.ratio_loss(mask, adversarial) - reconstruction

    def ratio_loss(self, mask: Mask, adversarial: Tensor) -> Tensor:
        rates = mask.values if self.ratio_of == "mask" else adversarial
        return self.ratio_weight * losses.ratio_penalty(rates)

    def autoencoder_terms(self, graph: Data) -> dict[str, Tensor]:
        """The autoencoder's loss under `train/loss`, with its parts and the mask's statistics."""
        is_joint = self.joint_update and self.generator is not None
        with torch.set_grad_enabled(is_joint and torch.is_grad_enabled()):
            drawn, adversarial = self.draw_mask(graph)
        mask = drawn.reversed() if is_joint else drawn
        z = self._encode_for_loss(graph, mask)
        if self.principal is not None and self.training:
            self.principal.observe(z[: graph.num_seeds], mask.is_visible[: graph.num_seeds])
        loss = self.reconstruction_loss(graph, mask, z)
        terms = {"train/reconstruction": loss, "mask/rate": mask.values.mean()}
        if self.uniformity_weight:
            terms["train/uniformity"] = uniformity = self.uniformity_loss(graph, mask, z)
            loss = loss + (1 - self.alpha) * self.uniformity_weight * uniformity
        if is_joint:  # Its gradient counts, and its value would only blur the curve.
            penalty = self.ratio_loss(drawn, adversarial)
            loss = loss + (penalty - penalty.detach())
        if self.generator is not None:
            terms["mask/spread"] = adversarial.std(correction=0)
        return {"train/loss": loss, **terms}

    def draw_mask(self, graph: Data) -> tuple[Mask, Tensor]:
        """A mask, and the generator's probabilities before they were blended."""
        if self.generator is None:
            adversarial = self.token.new_full((graph.num_nodes,), self.mask_rate)
        else:
            adversarial = self.generator(graph)
        probability = blend(self.mask_rate, adversarial, self.alpha)
        return sample_mask(probability, self.gumbel_temperature), adversarial

    def encode_masked(self, graph: Data, mask: Mask) -> Tensor:
        corrupted, adjacency = self._corrupt(graph, mask)
        if graph.hop_ends is not None and self._can_skip_rows():
            # In a sample, the encoder need only give the rows from which the seeds are rebuilt.
            adjacency = replace(adjacency, needed=graph.hop_ends[self._decodes_neighbours() :])
        return self._code(corrupted, adjacency)

    def _encode_for_loss(self, graph: Data, mask: Mask) -> Tensor:
        """`encode_masked`, with a collection's hidden rows left at zero if no loss reads them."""
        reads_visible_alone = graph.batch is not None and self._decodes_neighbours()
        is_worth_it = mask.values.is_cpu and len(mask.visible)  # A GPU would wait for the counts.
        if not (reads_visible_alone and is_worth_it and self._can_skip_rows()):
            return self.encode_masked(graph, mask)
        corrupted, adjacency = self._corrupt(graph, mask)
        adjacency, order = adjacency.around(mask.visible, len(cast(Stack, self.encoder).layers))
        z = self._code(replace(corrupted, weights=corrupted.weights[order]), adjacency)
        return z.new_zeros(graph.num_nodes, z.shape[1]).index_copy_(0, mask.visible, z)

    def _code(self, x: Mixture, adjacency: Adjacency) -> Tensor:
        if self.principal is None:
            return self.encode(x, adjacency)
        return torch.cat(cast(HopStack, self.encoder).blocks(x, adjacency), dim=1)

    def _corrupt(self, graph: Data, mask: Mask) -> tuple[Mixture, Adjacency]:
        replace_rate, drop_edge_rate = (
            (self.replace_rate, self.drop_edge_rate) if self.training else (0, 0)
        )
        substitutes = draw_substitutes(graph.num_nodes, replace_rate, self.device)
        corrupted = corrupt(graph.features, mask, self.token, substitutes)
        return corrupted, graph.adjacency.drop_edges(drop_edge_rate)

    def _can_skip_rows(self) -> bool:
        """A BatchNorm reads every row, and so may a user's module or subclass."""
        is_built_in = isinstance(self.encoder, Stack) and isinstance(self.decoder, Decoder)
        return is_built_in and self._is_ours() and self.layer_options.norm != "batch"

    def _is_ours(self) -> bool:
        return type(self).__module__.startswith("aug_mae.")

    def _decodes_neighbours(self) -> bool:
        return isinstance(self.decoder, Decoder) and self.decoder.reads_neighbours

    def decode(self, graph: Data, mask: Mask, z: Tensor, rows: Tensor) -> Reconstruction:
        """The features of `rows`, rebuilt with the hidden nodes' codes set to zero again."""
        if not isinstance(self.decoder, Decoder):
            code = self.bridge(z) * mask.is_visible[:, None]
            return Reconstruction(run_network(self.decoder, code, graph.adjacency)[rows])
        # An MLP reads a hidden node's own code. The others never need the bridge on those rows.
        if len(z) < graph.num_nodes:  # The rows that were trimmed are not read, as if hidden.
            mask = Mask(
                F.pad(mask.values.detach()[: len(z)], (0, graph.num_nodes - len(z)), value=1)
            )
        is_local = not self.decoder.reads_neighbours
        code = z.index_select(0, rows if is_local else mask.visible)
        if self.rebuild_apart and is_local and isinstance(self.encoder, HopStack):
            code = self.encoder.own_or_hops(code, mask.is_visible[rows])
        rebuilt = self.decoder(self.bridge(code), mask.is_visible, graph.adjacency, rows)
        return replace(rebuilt, bias=mean_row(graph.features)) if self.fixed_biases else rebuilt

    def errors(self, graph: Data, mask: Mask, z: Tensor, rows: Tensor) -> Tensor:
        distance = losses.cosine_error if self.distance == "cosine" else losses.squared_error
        return distance(self.decode(graph, mask, z, rows), graph.features[rows])

    def reconstruction_loss(self, graph: Data, mask: Mask, z: Tensor) -> Tensor:
        if not self.visible_weight:
            hidden = mask.hidden(among_first=graph.num_seeds)
            errors = self.errors(graph, mask, z, hidden)
            return losses.scaled_cosine_error(errors, mask.values[hidden], self.sce_exponent)
        errors = self.errors(graph, mask, z, torch.arange(graph.num_seeds, device=z.device))
        hidden, visible = (
            losses.scaled_cosine_error(errors, weights[: graph.num_seeds], self.sce_exponent)
            for weights in (mask.values, 1 - mask.values)
        )
        return hidden + self.visible_weight * visible

    def uniformity_loss(self, graph: Data, mask: Mask, z: Tensor) -> Tensor:
        count = graph.num_seeds
        if graph.batch is not None:  # Each graph's visible nodes, if it has any.
            graphs, index = graph.batch[mask.visible].unique(return_inverse=True)
            count = len(graphs)
            z = pool(z.index_select(0, mask.visible), index, count, self.pooling)
        z = z.index_select(0, torch.randperm(count, device=z.device)[: self.uniformity_samples])
        return losses.uniformity(self.uniformity_head(z), self.uniformity_temperature)

    def reconstruction_error(self, batch: Data) -> Tensor:
        """Each node's `1 - cos` to its rebuilt features, from 0 to 2: high for an odd node."""
        return self._when_hidden(batch, losses.cosine_error)

    def rebuild(self, batch: Data) -> Tensor:
        """Each node's features, as the model predicts them when the node is hidden."""
        return self._when_hidden(batch, lambda rebuilt, _: rebuilt.to_dense())

    def _when_hidden(self, batch: Data, measure: Callable[[Reconstruction, Any], Tensor]) -> Tensor:
        """The mean of two rounds, each of which hides every node once, a fifth at a time."""
        rounds, groups, total = 2, 5, None
        with self.evaluating(), seeded(self.seed, device=self.device):
            graph = self.prepare(batch)
            for _ in range(rounds):
                group = torch.randperm(graph.num_nodes, device=self.device) % groups
                for turn in range(groups):
                    mask = Mask((group == turn).to(self.token.dtype))
                    hidden = mask.hidden(among_first=graph.num_seeds)
                    rebuilt = self.decode(graph, mask, self.encode_masked(graph, mask), hidden)
                    values = measure(rebuilt, graph.features[hidden])
                    if total is None:
                        total = values.new_zeros(graph.num_seeds, *values.shape[1:])
                    total[hidden] += values / rounds
        assert total is not None
        return total.to(batch.x.device)
