# AUG-MAE on PubMed, with the published settings.
model:
  class_path: aug_mae.AugMAE
  init_args:
    encoder: gat
    num_layers: 2
    hidden_dim: 1024
    num_heads: 4
    lr: 0.001
    weight_decay: 0.00001
    cosine_schedule: true
    mask_rate: 0.75
    replace_rate: 0.0
    drop_edge_rate: 0.0
    sce_exponent: 3.0
    generator_lr: 0.0001
    ratio_weight: 0.001
    uniformity_weight: 0.0005
data:
  class_path: aug_mae.NodeDataModule
  init_args:
    name: PubMed
trainer:
  max_epochs: 1500
alpha:
  start: 0.7
  end: 1.0
  exponent: 1.0
probe:
  lr: 0.01
  weight_decay: 0.0001
  epochs: 300
