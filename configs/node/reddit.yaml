# AUG-MAE on Reddit, with the published settings. Not yet run on the real data.
# The sampling is our choice. `--data.mode full` takes the training subgraph whole.
model:
  class_path: aug_mae.AugMAE
  init_args:
    encoder: gat
    num_layers: 4
    hidden_dim: 512
    num_heads: 2
    lr: 0.001
    weight_decay: 0.0002
    cosine_schedule: true
    mask_rate: 0.75
    replace_rate: 0.15
    drop_edge_rate: 0.5
    sce_exponent: 3.0
    generator_lr: 0.0001
    ratio_weight: 0.01
    uniformity_weight: 0.00001
    norm: layer
    residual: true
data:
  class_path: aug_mae.NodeDataModule
  init_args:
    name: Reddit
    mode: sampled
    batch_size: 256
    fanouts: [8, 4, 3, 2]
    batches_per_epoch: 10
trainer:
  max_epochs: 500
alpha:
  start: 0.7
  end: 1.0
  exponent: 1.0
probe:
  lr: 0.005
  weight_decay: 0.0
  epochs: 500
