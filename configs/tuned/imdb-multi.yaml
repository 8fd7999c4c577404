# AUG-MAE on IMDB-MULTI, tuned on validation scores. docs/results.md explains the choices.
model:
  class_path: aug_mae.AugMAE
  init_args:
    encoder: gin
    num_layers: 2
    hidden_dim: 512
    norm: batch
    activation: relu
    dropout: 0.0
    decoder: linear
    pooling: mean
    lr: 0.0005
    cosine_schedule: false
    mask_rate: 0.5
    sce_exponent: 1.0
    joint_update: true
    generator: gin
    generator_dim: 32
    generator_layers: 1
    generator_lr: 0.00007
    generator_weight_decay: 0.0
    ratio_weight: 0.05
    uniformity_weight: 0.005
    uniformity_head_dim: null
data:
  class_path: aug_mae.GraphDataModule
  init_args:
    name: IMDB-MULTI
    batch_size: 32
trainer:
  max_epochs: 15
alpha:
  start: 0.0
  end: 0.25
