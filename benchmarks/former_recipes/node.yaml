# The defaults of release 0.1 for the nodes of one graph: the paper's own layers and loss.
model:
  class_path: aug_mae.AugMAE
  init_args:
    encoder: gat
    num_layers: 2
    hidden_dim: 256
    num_heads: 2
    norm: batch
    dropout: 0.5
    lr: 0.002
    weight_decay: 0.0001
    mask_rate: 0.5
    drop_edge_rate: 0.3
    sce_exponent: 2.0
    generator: gcn
    generator_dim: 32
    generator_layers: 1
    generator_lr: 0.0003
    uniformity_weight: 0.01
    uniformity_head_dim: null
data:
  class_path: aug_mae.FileDataModule
  init_args:
    mode: auto
    batches_per_epoch: 10
trainer:
  max_epochs: 150
alpha:
  start: 0.0
  end: 0.5
