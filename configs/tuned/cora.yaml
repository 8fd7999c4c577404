# AUG-MAE on Cora, tuned on validation scores. docs/results.md explains the choices.
model:
  class_path: aug_mae.AugMAE
  init_args:
    encoder: gat
    num_layers: 2
    hidden_dim: 256
    num_heads: 4
    concat_layers: true
    smoothing_steps: 2
    dropout: 0.4
    lr: 0.001
    weight_decay: 0.0002
    mask_rate: 0.5
    replace_rate: 0.05
    drop_edge_rate: 0.3
    sce_exponent: 2.0
    generator: gcn
    generator_dim: 32
    generator_layers: 1
    generator_lr: 0.0004
    generator_weight_decay: 0.0
    ratio_weight: 0.05
    uniformity_weight: 0.007
    uniformity_head_dim: 64
data:
  class_path: aug_mae.NodeDataModule
  init_args:
    name: Cora
    tfidf: true
trainer:
  max_epochs: 600
alpha:
  start: 0.0
  end: 0.3
probe:
  lr: 0.01
  weight_decay: 0.0001
  epochs: 300
