# GraphMAE on Cora, with the published settings.
model:
  class_path: aug_mae.methods.GraphMAE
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
data:
  class_path: aug_mae.NodeDataModule
  init_args:
    name: Cora
trainer:
  max_epochs: 1500
probe:
  lr: 0.01
  weight_decay: 0.0001
  epochs: 300
