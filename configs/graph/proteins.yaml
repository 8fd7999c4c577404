# AUG-MAE on PROTEINS, with the published settings.
model:
  class_path: aug_mae.AugMAE
  init_args:
    encoder: gin
    num_layers: 3
    hidden_dim: 512
    norm: batch
    pooling: max
    lr: 0.00015
    weight_decay: 0.0
    cosine_schedule: false
    mask_rate: 0.5
    replace_rate: 0.0
    sce_exponent: 1.0
    generator_lr: 0.001
    ratio_weight: 0.01
    uniformity_weight: 0.001
data:
  class_path: aug_mae.GraphDataModule
  init_args:
    name: PROTEINS
    batch_size: 32
trainer:
  max_epochs: 100
alpha:
  start: 0.0
  end: 0.7
  exponent: 0.8
