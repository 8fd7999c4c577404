# The defaults of `aug-mae embed` and GraphEmbedder for the nodes of one graph.
model:
  class_path: aug_mae.AugMAE
  init_args:
    encoder: hops
    num_layers: 2
    hidden_dim: 256
    num_heads: 2
    smoothing_steps: 4
    lr: 0.005
    # No weight decay: on a large graph with noisy features, it erases the hops' faint signal.
    mask_rate: 0.5
    activation: elu
    dropout: 0.0
    decoder: linear
    distance: squared
    sce_exponent: 1.0
    visible_weight: 1.0
    rebuild_apart: true
    narrowing: principal
    # Neither of the paper's two mechanisms buys anything here. These settings serve if you add them.
    adversarial: false
    generator: gcn
    generator_dim: 32
    generator_layers: 1
    generator_lr: 0.001
    ratio_weight: 0.05
    uniformity_weight: 0.0
    uniformity_head_dim: null
data:
  class_path: aug_mae.FileDataModule
  init_args:
    enrich: true
    mode: auto
    batches_per_epoch: auto
trainer:
  max_epochs: 100
alpha:
  start: 0.0
  end: 0.5
probe:
  protocol: fair
