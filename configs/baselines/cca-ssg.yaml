# CCA-SSG. docs/configuration.md says how a dataset's recipe is put together from this.
class_path: aug_mae.methods.CCASSG
node:
  encoder: gcn
  dropout: 0.0
  cosine_schedule: false
  num_layers: 2
  hidden_dim: 512
  activation: relu
  activate_last: false
  lr: 0.001
  drop_edge_rate: 0.4
  drop_feature_rate: 0.1
  decorrelation_weight: 0.001
  trainer.max_epochs: 50
datasets:
  citeseer:
    num_layers: 1
    drop_feature_rate: 0.0
    decorrelation_weight: 0.0005
    trainer.max_epochs: 20
