# DGI on CiteSeer.
model:
  class_path: aug_mae.methods.DGI
  init_args:
    encoder: gcn
    dropout: 0.0
    cosine_schedule: false
    num_layers: 1
    hidden_dim: 512
    lr: 0.001
data:
  class_path: aug_mae.NodeDataModule
  init_args:
    name: CiteSeer
trainer:
  max_epochs: 300
probe:
  lr: 0.01
  weight_decay: 0.01
  epochs: 300
