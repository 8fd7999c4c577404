# CCA-SSG on CiteSeer.
model:
  class_path: aug_mae.methods.CCASSG
  init_args:
    encoder: gcn
    dropout: 0.0
    cosine_schedule: false
    num_layers: 1
    hidden_dim: 512
    activation: relu
    activate_last: false
    lr: 0.001
    drop_edge_rate: 0.4
    drop_feature_rate: 0.0
    decorrelation_weight: 0.0005
data:
  class_path: aug_mae.NodeDataModule
  init_args:
    name: CiteSeer
trainer:
  max_epochs: 20
probe:
  lr: 0.01
  weight_decay: 0.01
  epochs: 300
