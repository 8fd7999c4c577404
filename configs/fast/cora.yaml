# AUG-MAE on Cora in a small share of the published recipe's time, chosen without the test split.
model:
  class_path: aug_mae.AugMAE
  init_args:
    encoder: gat
    num_layers: 2
    hidden_dim: 512
    num_heads: 4
    dropout: 0.4
    lr: 0.001
    weight_decay: 0.0002
    replace_rate: 0.05
    drop_edge_rate: 0.2
    sce_exponent: 3.0
    uniformity_weight: 0.005
    smoothing_steps: 6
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
    name: Cora
    tfidf: true
trainer:
  max_epochs: 400
alpha:
  start: 0.9
  end: 1.0
probe:
  lr: 0.01
  weight_decay: 0.0001
  epochs: 300
