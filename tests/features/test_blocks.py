"""A model stores its blocks, follows them, and can leave any out by name."""

import numpy as np
import pandas as pd
import pytest
import torch

from aug_mae import AugMAEError, GraphEmbedder
from aug_mae.features import defaults
from aug_mae.features.encoding import encode
from aug_mae.ingest.objects import from_object
from aug_mae.ingest.roles import Roles
from aug_mae.io.reading import Reading
from aug_mae.options import EncodingOptions
from aug_mae.storage.checkpoint import KEY

RNG = np.random.default_rng(0)
EDGES = pd.DataFrame(RNG.integers(60, size=(900, 2)), columns=["source", "target"]).assign(
    tie=RNG.choice(["work", "family"], 900), amount=RNG.normal(size=900), day=np.arange(900) % 9
)
NODES = pd.DataFrame(RNG.normal(size=(60, 2)), columns=["age", "height"]).rename_axis("id")
DAILY = pd.concat(
    [NODES.reset_index().assign(day=day, age=RNG.normal(size=60)) for day in range(9)]
)
ATTRIBUTES = {"edge_features": ["tie", "amount"]}
CASES = {
    "features": (NODES, {}, {}),
    "none": (None, {}, {"directed": True}),
    "relations": (NODES, ATTRIBUTES, {"directed": True}),
    "collection": (DAILY, ATTRIBUTES | {"graph_id": "day"}, {"directed": True, "same_nodes": True}),
}


def encoded(case, schema=None, **more):
    nodes, roles, options = CASES[case]
    raw = from_object(EDGES, nodes, Roles(**roles), Reading(), options.get("directed", False))
    graph, schema = encode(raw, schema, EncodingOptions(**options, **more), enrich=True)
    return graph.features, schema


@pytest.mark.parametrize("case", CASES)
def test_a_stored_layout_gives_its_inputs_whatever_the_defaults_become(case, monkeypatch):
    x, schema = encoded(case)
    for name in filter(str.isupper, vars(defaults)):
        monkeypatch.setattr(defaults, name, 2 * getattr(defaults, name))
    again, _ = encoded(case, type(schema).from_state(schema.state()))
    np.testing.assert_allclose(again, x, atol=1e-3)


@pytest.mark.parametrize("case", CASES)
def test_any_block_can_be_left_out_and_the_rest_is_followed(case):
    for name in encoded(case)[1].layout.table()["name"]:
        x, schema = encoded(case, without=[name])
        blocks = schema.layout.table()
        assert name not in set(blocks["name"])
        assert blocks["route"].tolist() == sorted(blocks["route"], reverse=True)
        assert blocks["columns"].iloc[-1].stop == x.shape[1]
        np.testing.assert_allclose(encoded(case, schema)[0], x, atol=1e-3)


def test_a_block_s_weight_is_its_deviation_beside_the_features():
    x, schema = encoded("features")
    blocks = schema.layout.table().set_index("name")
    found = np.array([np.linalg.norm(x[:, columns].std(0)) for columns in blocks["columns"]])
    np.testing.assert_allclose(found / found[0], blocks["weight"], rtol=1e-3)


def test_the_estimator_shows_its_blocks_and_a_checkpoint_keeps_them():
    embedder = GraphEmbedder(epochs=1, without="spectral").fit(EDGES, features=NODES)
    assert embedder.blocks_["name"].tolist() == [
        "features",
        "degrees",
        "neighbour_means",
    ]
    embedder.save("model.ckpt")
    assert GraphEmbedder.load("model.ckpt").blocks_.equals(embedder.blocks_)


def test_a_wrong_name_and_leaving_out_everything_are_refused(cli):
    EDGES.to_csv("edges.csv", index=False)
    command = ["embed", "--edges=edges.csv", "--out=z.csv", "--epochs=1"]
    assert "the blocks are features," in cli.error(*command, "--without", "spectrum")
    assert "no block to read" in cli.error(*command, "--without", "spectral", "degrees")
    cli(*command, "--run_dir=run")
    stored = "--checkpoint=run/checkpoints/last.ckpt"
    assert "with the block 'spectral'" in cli.error(*command[:3], stored, "--without", "spectral")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda ours, block: block.update(colour=1), "'colour' in its Block.*Upgrade"),
        (lambda ours, block: block["params"].update(colour=1), "'colour' in its parameters"),
        (lambda ours, block: block.update(source="walks"), "unknown source 'walks'"),
        (lambda ours, block: block["reducer"].pop("idf"), "lacks the field 'idf'"),
        (lambda ours, block: ours["estimator"].update(colour=1), "'colour' in its estimator"),
        (lambda ours, block: ours.update(format_version=99), "format_version 99.*Upgrade"),
    ],
)
def test_a_checkpoint_is_loaded_strictly(change, message):
    GraphEmbedder(epochs=1).fit(EDGES).save("model.ckpt")
    saved = torch.load("model.ckpt")
    change(saved[KEY], saved[KEY]["data"]["schema"]["layout"]["blocks"][0])
    torch.save(saved, "model.ckpt")
    with pytest.raises(AugMAEError, match=message):
        GraphEmbedder.load("model.ckpt")
