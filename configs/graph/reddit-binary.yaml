# AUG-MAE on REDDIT-BINARY, with the published settings.
model:
  class_path: aug_mae.AugMAE
  init_args:
    encoder: gin
    num_layers: 2
    hidden_dim: 512
    norm: layer
    pooling: sum
    lr: 0.00015
    weight_decay: 0.0
    cosine_schedule: true
    mask_rate: 0.75
    replace_rate: 0.1
    sce_exponent: 2.0
    generator_lr: 0.001
    ratio_weight: 0.01
    uniformity_weight: 0.001
data:
  class_path: aug_mae.GraphDataModule
  init_args:
    name: REDDIT-BINARY
    batch_size: 8
trainer:
  max_epochs: 100
alpha:
  start: 0.0
  end: 0.4
  exponent: 1.0
