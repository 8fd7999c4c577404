"""AUG-MAE: a graph masked autoencoder with adversarial masks and a uniformity regulariser.

The class follows the paper: a training step, the two players' losses, and then their parts.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from aug_mae import losses
from aug_mae.masking import Mask, MaskGenerator, blend, corrupt, draw_substitutes, sample_mask
from aug_mae.methods import anomaly_scores, projection, static_step
from aug_mae.methods.base import Method
from aug_mae.methods.heads import Heads, freeze_biases
from aug_mae.methods.row_skipping import encode_for_loss, with_skipped_rows_hidden
from aug_mae.methods.validation import Distance, Narrowing, Ratio, require_aug_mae_options
from aug_mae.nn.adapter import run_network
from aug_mae.nn.decoder import Decoder, DecoderType, Reconstruction
from aug_mae.nn.hops import HopStack
from aug_mae.nn.principal import PrincipalDirections
from aug_mae.nn.stack import LayerType
from aug_mae.ops import selection
from aug_mae.ops.adjacency import Adjacency
from aug_mae.ops.pooling import pool_some
from aug_mae.ops.rows import Mixture, mean_row
from aug_mae.ops.selection import take
from aug_mae.storage.checkpoint import KEY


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
            Codes are rebuilt by cross-entropy, with no exponent.
        visible_weight: Weight of the same loss on the visible nodes, which the paper leaves out.
        rebuild_apart: Rebuild a visible node from its own block of `hops` alone, and a hidden one
            from the hops' blocks. It acts with a `linear` or `mlp` decoder, unless a learned map
            mixes the blocks.
        narrowing: How `hops` projects its blocks to a smaller `embedding_dim`: by a map learned
            with the rest, or onto their principal directions, while the losses read the blocks
            themselves. A subclass with its own loss, `encode` or `decode` has the learned one.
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
        static_shapes: Let no size in a step depend on the mask, and pad batches to a few sizes, so
            that a GPU never waits for Python. By default on a GPU only, with built-in networks.
        compile_step: Pass both players' losses through `torch.compile`, with static shapes.
        replay: Capture the step as a CUDA graph and repeat that, with static shapes.
    """

    bridge: nn.Module
    decoder: nn.Module
    uniformity_head: nn.Module
    generator: MaskGenerator | None
    principal: PrincipalDirections | None

    def training_step(self, batch: Data, batch_idx: int) -> Tensor | None:
        return self._static(batch) if self._static else self.step(self.prepare(batch))

    def step(self, graph: Data) -> Tensor | None:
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

    def generator_loss(self, graph: Data) -> Tensor:
        mask, adversarial = self.draw_mask(graph)
        reconstruction = self.reconstruction_loss(graph, mask, encode_for_loss(self, graph, mask))
        return self.ratio_loss(graph, mask, adversarial) - reconstruction

    def autoencoder_terms(self, graph: Data) -> dict[str, Tensor]:
        """The autoencoder's loss under `train/loss`, with its parts and the mask's statistics."""
        is_joint = self.joint_update and self.generator is not None
        with torch.set_grad_enabled(is_joint and torch.is_grad_enabled()):
            drawn, adversarial = self.draw_mask(graph)
        mask = drawn.reversed() if is_joint else drawn
        z = encode_for_loss(self, graph, mask)
        if self.training:
            projection.observe(self, graph, mask, z)
        loss = self.reconstruction_loss(graph, mask, z)
        is_real = graph.adjacency.is_real
        terms = {"train/reconstruction": loss, "mask/rate": selection.mean(mask.values, is_real)}
        if self.uniformity_weight:
            terms["train/uniformity"] = uniformity = self.uniformity_loss(graph, mask, z)
            loss = loss + (1 - self.alpha) * self.uniformity_weight * uniformity
        if is_joint:  # Add the penalty's gradient without changing the logged loss.
            penalty = self.ratio_loss(graph, drawn, adversarial)
            loss = loss + (penalty - penalty.detach())
            terms["train/generator_loss"] = penalty - terms["train/reconstruction"]
        if self.generator is not None:
            terms["mask/spread"] = selection.deviation(adversarial.detach(), is_real)
        return {"train/loss": loss, **terms}

    # Mask, encode, decode

    def draw_mask(self, graph: Data) -> tuple[Mask, Tensor]:
        """A mask, and the generator's probabilities before they were blended."""
        if self.generator is None:
            adversarial = self.token.new_full((len(graph.x),), self.mask_rate)
        else:
            adversarial = self.generator(graph)
        probability = blend(self.mask_rate, adversarial, self.alpha)
        return sample_mask(probability, self.gumbel_temperature), adversarial

    def corrupt(self, graph: Data, mask: Mask) -> tuple[Mixture, Adjacency]:
        """The features with the token in the hidden rows, and the edges that are not dropped."""
        replace_rate = self.replace_rate if self.training else 0
        substitutes = draw_substitutes(
            len(graph.x), replace_rate, self.device, graph.adjacency.is_real
        )
        corrupted = corrupt(graph.features, mask, self.token, substitutes)
        return corrupted, graph.adjacency.drop_edges(self.drop_edge_rate if self.training else 0)

    def encode_masked(self, graph: Data, mask: Mask) -> Tensor:
        """A code for each node of the corrupted graph."""
        return projection.codes(self, *self.corrupt(graph, mask))

    def decode(self, graph: Data, mask: Mask, z: Tensor, rows: Tensor) -> Reconstruction:
        """The features of `rows`, rebuilt with the hidden nodes' codes set to zero again."""
        if not isinstance(self.decoder, Decoder):
            code = self.bridge(z) * mask.is_visible[:, None]
            return Reconstruction(run_network(self.decoder, code, graph.adjacency)[rows])
        mask = with_skipped_rows_hidden(mask, z)
        # An MLP reads a hidden node's own code. A graph layer reads the visible nodes' alone.
        is_local = not self.decoder.reads_neighbours
        code = take(z, rows if is_local else graph.adjacency.nodes_where(mask.is_visible))
        if self.rebuild_apart and is_local and isinstance(self.encoder, HopStack):
            code = self.encoder.own_or_hops(code, take(mask.is_visible, rows))
        rebuilt = self.decoder(self.bridge(code), mask.is_visible, graph.adjacency, rows)
        if self.fixed_biases:
            return replace(rebuilt, bias=mean_row(graph.features, graph.adjacency.is_real))
        return rebuilt

    # The terms of the losses

    def reconstruction_loss(self, graph: Data, mask: Mask, z: Tensor) -> Tensor:
        if self.visible_weight:
            rows = graph.adjacency.first_nodes(graph.num_seeds)
        else:
            rows = graph.adjacency.nodes_where(~mask.is_visible[: graph.num_seeds])
        errors = self.errors(graph, mask, z, rows)
        exponent = 1 if self.code_counts else self.sce_exponent

        def mean_error(weights: Tensor) -> Tensor:
            return losses.scaled_cosine_error(errors, take(weights, rows), exponent)

        loss = mean_error(mask.values)
        return (
            loss + self.visible_weight * mean_error(1 - mask.values)
            if self.visible_weight
            else loss
        )

    def errors(self, graph: Data, mask: Mask, z: Tensor, rows: Tensor) -> Tensor:
        rebuilt, target = self.decode(graph, mask, z, rows), take(graph.features, rows)
        if self.code_counts:
            return losses.code_error(rebuilt, target, self.code_counts)
        if self.distance == "cosine":
            return losses.cosine_error(rebuilt, target)
        return losses.squared_error(rebuilt, target, selection.flags_of(rows))

    def uniformity_loss(self, graph: Data, mask: Mask, z: Tensor) -> Tensor:
        rows, is_real = graph.adjacency.first_nodes(graph.num_seeds), graph.adjacency.is_real
        if graph.batch is not None:  # Each graph's visible nodes, if it has any.
            is_pooled = mask.is_visible if is_real is None else mask.is_visible & is_real
            z, has_nodes = pool_some(z, graph.batch, graph.num_graphs, self.pooling, is_pooled)
            rows = has_nodes.nonzero().squeeze(1) if is_real is None else has_nodes
        z, counted = selection.sample(z, rows, self.uniformity_samples)
        return losses.uniformity(self.uniformity_head(z), self.uniformity_temperature, counted)

    def ratio_loss(self, graph: Data, mask: Mask, adversarial: Tensor) -> Tensor:
        rates = mask.values if self.ratio_of == "mask" else adversarial
        rate = selection.mean(rates, graph.adjacency.is_real)
        return self.ratio_weight * losses.ratio_penalty(rate)

    # Construction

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
        static_shapes: bool | None = None,
        compile_step: bool = False,
        replay: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(in_features, **kwargs)
        require_aug_mae_options(self.hparams)
        self.mask_rate, self.replace_rate = mask_rate, replace_rate
        self.drop_edge_rate, self.sce_exponent = drop_edge_rate, sce_exponent
        self.distance, self.visible_weight = distance, visible_weight
        self.rebuild_apart, self.fixed_biases = rebuild_apart, fixed_biases
        self.generator_lr, self.generator_weight_decay = generator_lr, generator_weight_decay
        self.ratio_weight, self.ratio_of = ratio_weight, ratio_of
        self.joint_update, self.gumbel_temperature = joint_update, gumbel_temperature
        self.uniformity_weight, self.uniformity_samples = uniformity_weight, uniformity_samples
        self.uniformity_temperature = uniformity_temperature
        self.alpha = 0.5 if adversarial else 0.0
        self._terms: dict[str, Tensor] = {}
        self._static: static_step.StaticStep | None = None

        self.token = nn.Parameter(torch.zeros(1, in_features), requires_grad=not fixed_biases)
        if fixed_biases:
            freeze_biases(self.encoder)
        self._heads = Heads(self, decoder, generator)
        if replay or (adversarial and not joint_update):
            self.automatic_optimization = False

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

    # Hooks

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

    def on_train_start(self) -> None:
        super().on_train_start()
        self._static = static_step.for_run(self)
        self.training_log.is_deferred = self._static is not None

    def on_train_end(self) -> None:
        super().on_train_end()
        self._static = None

    def after_update(self) -> None:
        super().after_update()
        projection.turn(self)

    def rehearse(self, batch: Data) -> Tensor:
        graph = self.prepare(batch)
        return self.encode_masked(graph, self.first_mask(graph))

    def first_mask(self, graph: Data) -> Mask:
        """As before any training: at random, and with a token of zeros."""
        self.token.zero_()
        return sample_mask(self.token.new_full((len(graph.x),), self.mask_rate))

    def reconstruction_error(self, batch: Data) -> Tensor:
        """Each node's anomaly score: `1 - cos` to its rebuilt features, from 0 to 2.

        For codes it is 1 less the geometric mean of the true ones' probabilities.
        """
        if counts := self.code_counts:
            errors = anomaly_scores.when_hidden(
                self, batch, partial(losses.code_error, counts=counts)
            )
            return 1 - (-errors).exp()
        return anomaly_scores.when_hidden(self, batch, losses.cosine_error)

    def on_save_checkpoint(self, saved: dict[str, Any]) -> None:
        super().on_save_checkpoint(saved)
        saved[KEY]["heads_built_with"] = self._heads.built_with

    def on_load_checkpoint(self, saved: dict[str, Any]) -> None:
        super().on_load_checkpoint(saved)
        self._heads.follow(self, saved[KEY]["heads_built_with"])
