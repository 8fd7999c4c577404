# GraphMAE has AUG-MAE's published settings, without those of the generator and the regulariser.
class_path: aug_mae.methods.GraphMAE
node: published
graph: published
datasets:
  mutag:
    mask_rate: 0.75
  pubmed:
    trainer.max_epochs: 1000
