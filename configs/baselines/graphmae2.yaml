# GraphMAE2 on the layers and settings of AUG-MAE's published recipes, so that only the loss differs.
class_path: aug_mae.methods.GraphMAE2
node: published
graph: published
