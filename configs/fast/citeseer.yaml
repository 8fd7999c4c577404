# AUG-MAE on CiteSeer in a small share of the published recipe's time, chosen without the test split.
model:
  class_path: aug_mae.AugMAE
  init_args:
    encoder: gcn
    num_layers: 1
    hidden_dim: 512
    dropout: 0.4
    lr: 0.002
    weight_decay: 0.00002
    replace_rate: 0.1
    sce_exponent: 1.0
    uniformity_weight: 0.0005
    smoothing_steps: 6
    embedding_length: 1.0
    joint_update: true
    generator: gcn
    generator_dim: 16
    generator_layers: 1
    uniformity_samples: 256
data:
  class_path: aug_mae.NodeDataModule
  init_args:
    name: CiteSeer
    tfidf: true
trainer:
  max_epochs: 90
alpha:
  start: 0.0
  end: 0.3
probe:
  lr: 0.01
  weight_decay: 0.01
  epochs: 300
