# AUG-MAE on COLLAB, with the published settings.
model:
  class_path: aug_mae.AugMAE
  init_args:
    encoder: gin
    num_layers: 2
    hidden_dim: 256
    norm: batch
    pooling: max
    activation: relu
    lr: 0.00015
    weight_decay: 0.0
    cosine_schedule: true
    mask_rate: 0.75
    replace_rate: 0.0
    sce_exponent: 1.0
    generator_lr: 0.001
    ratio_weight: 0.0001
    uniformity_weight: 0.0005
data:
  class_path: aug_mae.GraphDataModule
  init_args:
    name: COLLAB
    batch_size: 32
trainer:
  max_epochs: 20
alpha:
  start: 0.0
  end: 0.4
  exponent: 1.0
