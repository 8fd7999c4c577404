# AUG-MAE on CiteSeer, tuned on validation scores. docs/results.md explains the choices.
model:
  class_path: aug_mae.AugMAE
  init_args:
    encoder: gat
    num_layers: 1
    hidden_dim: 1024
    activate_last: false
    smoothing_steps: 10
    dropout: 0.4
    lr: 0.0005
    weight_decay: 0.0002
    mask_rate: 0.5
    replace_rate: 0.1
    sce_exponent: 1.0
    generator: gcn
    generator_dim: 32
    generator_layers: 1
    generator_lr: 0.003
    generator_weight_decay: 0.0
    ratio_weight: 0.05
    uniformity_weight: 0.002
    uniformity_head_dim: null
data:
  class_path: aug_mae.NodeDataModule
  init_args:
    name: CiteSeer
    tfidf: true
trainer:
  max_epochs: 100
alpha:
  start: 0.0
  end: 0.25
probe:
  lr: 0.01
  weight_decay: 0.01
  epochs: 300
