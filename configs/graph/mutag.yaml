# AUG-MAE on MUTAG, with the published settings.
model:
  class_path: aug_mae.AugMAE
  init_args:
    encoder: gin
    num_layers: 5
    hidden_dim: 32
    norm: batch
    pooling: sum
    lr: 0.0005
    weight_decay: 0.0
    cosine_schedule: false
    mask_rate: 0.9
    replace_rate: 0.1
    sce_exponent: 2.0
    generator_lr: 0.001
    ratio_weight: 1.0
    uniformity_weight: 0.001
data:
  class_path: aug_mae.GraphDataModule
  init_args:
    name: MUTAG
    batch_size: 64
trainer:
  max_epochs: 20
alpha:
  start: 0.0
  end: 0.5
  exponent: 0.8
