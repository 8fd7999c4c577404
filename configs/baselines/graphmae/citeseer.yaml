# GraphMAE on CiteSeer, with the published settings.
model:
  class_path: aug_mae.methods.GraphMAE
  init_args:
    encoder: gat
    num_layers: 2
    hidden_dim: 512
    num_heads: 2
    lr: 0.001
    weight_decay: 0.00002
    cosine_schedule: true
    mask_rate: 0.5
    replace_rate: 0.1
    drop_edge_rate: 0.0
    sce_exponent: 1.0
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
