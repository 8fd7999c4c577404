# The published recipe for Cora, with a cheaper generator and a readout chosen on validation.
model:
  class_path: aug_mae.AugMAE
  init_args:
    encoder: gat
    num_layers: 2
    hidden_dim: 512
    num_heads: 4
    lr: 0.001
    weight_decay: 0.0002
    cosine_schedule: true
    mask_rate: 0.5
    replace_rate: 0.05
    drop_edge_rate: 0.0
    sce_exponent: 3.0
    generator_lr: 0.0001
    ratio_weight: 1.0
    uniformity_weight: 0.005
    joint_update: true
    generator: gcn
    generator_dim: 16
    generator_layers: 1
    uniformity_samples: 256
    smoothing_steps: 6
    embedding_length: 0.3
data:
  class_path: aug_mae.NodeDataModule
  init_args:
    name: Cora
trainer:
  max_epochs: 1500
alpha:
  start: 0.9
  end: 1.0
  exponent: 1.0
probe:
  lr: 0.01
  weight_decay: 0.0001
  epochs: 300
