# The embedded default: scikit-learn's digits as a nearest-neighbour graph. Needs no download.
model:
  class_path: aug_mae.AugMAE
  init_args:
    encoder: gat
    num_layers: 3
    hidden_dim: 128
    num_heads: 2
    lr: 0.002
    mask_rate: 0.8
    sce_exponent: 2.0
    generator_dim: 32
    generator_lr: 0.001
    uniformity_weight: 0.01
    uniformity_head_dim: null
data:
  class_path: aug_mae.NodeDataModule
  init_args:
    name: digits
trainer:
  max_epochs: 150
alpha:
  start: 0.0
  end: 0.2
