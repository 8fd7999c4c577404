# AUG-MAE on PPI, with the published settings. Not yet run on the real data.
model:
  class_path: aug_mae.AugMAE
  init_args:
    encoder: gat
    num_layers: 3
    hidden_dim: 1024
    num_heads: 4
    lr: 0.0001
    weight_decay: 0.0
    cosine_schedule: true
    mask_rate: 0.5
    replace_rate: 0.1
    drop_edge_rate: 0.0
    sce_exponent: 3.0
    generator_lr: 0.0001
    ratio_weight: 1.0
    uniformity_weight: 0.00005
    norm: layer
    residual: true
    generator: gin
data:
  class_path: aug_mae.NodeDataModule
  init_args:
    name: PPI
    batch_size: 2
trainer:
  max_epochs: 1000
alpha:
  start: 0.0
  end: 0.3
  exponent: 1.0
probe:
  lr: 0.005
  weight_decay: 0.0
  epochs: 2000
