# AUG-MAE on CiteSeer in a small share of the published recipe's time, chosen without the test split.
model:
  class_path: aug_mae.AugMAE
  init_args:
    encoder: gat
    num_layers: 2
    hidden_dim: 512
    num_heads: 2
    fixed_biases: true
    lr: 0.001
    weight_decay: 0.0001
    replace_rate: 0.1
    sce_exponent: 1.0
    uniformity_weight: 0.0005
    smoothing_steps: 4
    smoothing_lookalikes: 25
    embedding_length: 0.3
    joint_update: true
    generator: gcn
    generator_dim: 16
    generator_layers: 1
    uniformity_samples: 256
data:
  class_path: aug_mae.NodeDataModule
  init_args:
    name: CiteSeer
trainer:
  max_epochs: 70
alpha:
  start: 0.9
  end: 1.0
probe:
  lr: 0.01
  weight_decay: 0.01
  epochs: 300
