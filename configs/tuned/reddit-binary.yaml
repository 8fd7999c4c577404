# AUG-MAE on REDDIT-BINARY, tuned on validation scores. docs/results.md explains the choices.
model:
  class_path: aug_mae.AugMAE
  init_args:
    schedule_by: epoch
    encoder: gcn
    num_layers: 4
    hidden_dim: 128
    norm: batch
    activation: relu
    concat_layers: true
    pooling: sqrt
    lr: 0.001
    mask_rate: 0.5
    replace_rate: 0.1
    sce_exponent: 2.0
    joint_update: true
    generator_dim: 16
    generator_layers: 1
    generator_lr: 0.001
    ratio_weight: 0.01
    uniformity_weight: 0.001
data:
  class_path: aug_mae.GraphDataModule
  init_args:
    name: REDDIT-BINARY
    batch_size: 32
trainer:
  max_epochs: 2
alpha:
  start: 0.0
  end: 0.4
