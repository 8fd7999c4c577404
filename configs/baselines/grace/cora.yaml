# GRACE on Cora, with settings chosen on the validation split.
model:
  class_path: aug_mae.methods.GRACE
  init_args:
    encoder: gcn
    dropout: 0.0
    cosine_schedule: false
    num_layers: 2
    hidden_dim: 256
    norm: batch
    lr: 0.001
    weight_decay: 0.00001
    drop_edge_rate: 0.5
    drop_feature_rate: 0.4
    temperature: 0.7
data:
  class_path: aug_mae.NodeDataModule
  init_args:
    name: Cora
trainer:
  max_epochs: 70
probe:
  lr: 0.01
  weight_decay: 0.0001
  epochs: 300
