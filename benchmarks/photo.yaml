# Amazon Photo, to compare full-graph and sampled training over the same 150 steps.
# Sampled: --set data.mode=sampled trainer.max_epochs=10 (an epoch is then 15 batches).
model:
  class_path: aug_mae.AugMAE
  init_args:
    hidden_dim: 128
    num_heads: 2
    lr: 0.002
    sce_exponent: 2.0
    generator_dim: 32
    generator_layers: 1
    generator_lr: 0.001
    uniformity_weight: 0.01
    uniformity_head_dim: null
data:
  class_path: aug_mae.NodeDataModule
  init_args:
    name: Photo
trainer:
  max_epochs: 150
alpha:
  end: 0.5
