# AUG-MAE on PubMed in a small share of the published recipe's time, chosen without the test split.
model:
  class_path: aug_mae.AugMAE
  init_args:
    encoder: gcn
    num_layers: 2
    hidden_dim: 256
    norm: batch
    concat_layers: true
    dropout: 0.5
    lr: 0.003
    weight_decay: 0.00001
    mask_rate: 0.5
    sce_exponent: 3.0
    ratio_weight: 0.001
    uniformity_weight: 0.0005
    joint_update: true
    generator: gcn
    generator_dim: 16
    generator_layers: 1
    uniformity_samples: 256
data:
  class_path: aug_mae.NodeDataModule
  init_args:
    name: PubMed
trainer:
  max_epochs: 80
alpha:
  start: 0.7
  end: 1.0
probe:
  lr: 0.01
  weight_decay: 0.0001
  epochs: 300
