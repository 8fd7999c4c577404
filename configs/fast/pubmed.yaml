# AUG-MAE on PubMed in a small share of the published recipe's time, chosen without the test split.
model:
  class_path: aug_mae.AugMAE
  init_args:
    encoder: gcn
    num_layers: 2
    hidden_dim: 256
    fixed_biases: true
    concat_layers: true
    dropout: 0.5
    lr: 0.003
    weight_decay: 0.00001
    mask_rate: 0.75
    embedding_length: 1.0
    sce_exponent: 1.0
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
    rescale: true
trainer:
  max_epochs: 100
alpha:
  start: 0.0
  end: 0.3
probe:
  lr: 0.01
  weight_decay: 0.0001
  epochs: 300
