# AUG-MAE on COLLAB, tuned on validation scores. docs/results.md explains the choices.
model:
  class_path: aug_mae.AugMAE
  init_args:
    schedule_by: epoch
    encoder: gcn
    num_layers: 2
    hidden_dim: 128
    norm: batch
    activation: relu
    concat_layers: true
    pooling: mean
    lr: 0.001
    mask_rate: 0.75
    sce_exponent: 1.0
    joint_update: true
    generator_dim: 16
    generator_layers: 1
    generator_lr: 0.001
    ratio_weight: 0.0001
    uniformity_weight: 0.0005
data:
  class_path: aug_mae.GraphDataModule
  init_args:
    name: COLLAB
    batch_size: 32
trainer:
  max_epochs: 2
alpha:
  start: 0.0
  end: 0.4
