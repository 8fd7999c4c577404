"""The portfolio's named arms, each as changes to the default."""

ARMS = {
    "default": "",
    "references": "",
    "untrained": "",
    "neither": "model.adversarial=false model.uniformity_weight=0",
    "regulariser": "model.adversarial=false model.uniformity_weight=0.1",
    "both": "model.adversarial=true model.uniformity_weight=0.1",
    "clusters": "data.mode=clusters",
    "eigenvectors": "WALK_MIN_NODES=inf",
}
