# MaskGAE. docs/configuration.md says how a dataset's recipe is put together from this.
class_path: aug_mae.methods.MaskGAE
node:
  encoder: gcn
  dropout: 0.8
  cosine_schedule: false
  num_layers: 2
  hidden_dim: 128
  norm: batch
  activation: elu
  concat_layers: true
  lr: 0.01
  weight_decay: 0.00005
  gradient_clip: 1.0
  mask_rate: 0.7
  trainer.max_epochs: 300
