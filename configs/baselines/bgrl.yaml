# BGRL. docs/configuration.md says how a dataset's recipe is put together from this.
class_path: aug_mae.methods.BGRL
node:
  encoder: gcn
  dropout: 0.0
  cosine_schedule: true
  num_layers: 2
  hidden_dim: 512
  embedding_dim: 256
  norm: batch
  lr: 0.001
  weight_decay: 0.00001
  drop_edge_rate: 0.5
  drop_feature_rate: 0.3
  decay: 0.9
  trainer.max_epochs: 80
datasets:
  cora:
    drop_edge_rate: 0.6
    drop_feature_rate: 0.5
    data.tfidf: true
    trainer.max_epochs: 120
  citeseer:
    lr: 0.0005
    drop_feature_rate: 0.5
    decay: null
    trainer.max_epochs: 200
