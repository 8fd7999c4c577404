# AUG-MAE on WikiCS, with the published settings. Not yet run on the real data.
# A temperature of 1 matches the authors' use of lambda 2 to first order.
model:
  class_path: aug_mae.AugMAE
  init_args:
    encoder: gat
    num_layers: 1
    hidden_dim: 32
    num_heads: 2
    lr: 0.001
    weight_decay: 0.0002
    cosine_schedule: true
    mask_rate: 0.5
    replace_rate: 0.0
    drop_edge_rate: 0.0
    sce_exponent: 3.0
    generator_lr: 0.0001
    ratio_weight: 1.0
    uniformity_weight: 1.0
    uniformity_temperature: 1.0
data:
  class_path: aug_mae.NodeDataModule
  init_args:
    name: WikiCS
trainer:
  max_epochs: 300
alpha:
  start: 0.8
  end: 1.0
  exponent: 1.0
probe:
  lr: 0.01
  weight_decay: 0.0001
  epochs: 600
