# The defaults of `aug-mae embed` and GraphEmbedder for the nodes of one graph.
model:
  class_path: aug_mae.AugMAE
  init_args:
    encoder: hops
    num_layers: 2
    hidden_dim: 256
    num_heads: 2
    smoothing_steps: 4
    lr: 0.01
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
    adversarial: true
    joint_update: true
    generator: gcn
    generator_dim: 32
    generator_layers: 1
    generator_lr: 0.01
    uniformity_weight: 0.1
    uniformity_head_dim: null
data:
  class_path: aug_mae.FileDataModule
  init_args:
    enrich: true
    mode: auto
    batches_per_epoch: auto
trainer:
  max_epochs: 50
probe:
  protocol: fair
