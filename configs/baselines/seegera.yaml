# SeeGera. docs/configuration.md says how a dataset's recipe is put together from this.
class_path: aug_mae.methods.SeeGera
node:
  encoder: gcn
  dropout: 0.5
  cosine_schedule: false
  num_layers: 1
  hidden_dim: 512
  smoothing_steps: 6
  activate_last: false
  lr: 0.002
  edge_mask_rate: 0.3
  mask_rate: 0.5
  trainer.max_epochs: 60
datasets:
  cora:
    data.tfidf: true
  pubmed:
    data.tfidf: true
