"""From SMILES to embeddings, scores and a fine-tuned model."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

from aug_mae import FineTune, MoleculeDataModule
from aug_mae.evaluation import columns
from aug_mae.ingest import molecules
from aug_mae.splits import TEST, TRAIN, VAL
from support import results

Chem = pytest.importorskip("rdkit.Chem")

RINGS = ["c1ccccc1", "C1CCCCC1", "c1ccncc1", "C1CCOC1", "C1CC1", "c1ccsc1"]
PARTS = list(product(["O", "Cl", "N#C"], RINGS, ["", "C"], RINGS))
TABLE = pd.DataFrame(
    {
        "smiles": ["".join(parts) for parts in PARTS],
        "chlorine": [int(parts[0] == "Cl") for parts in PARTS],
        "sulphur": [
            None if i % 5 == 0 else int("s" in "".join(own)) for i, own in enumerate(PARTS)
        ],
        "atoms": [Chem.MolFromSmiles("".join(parts)).GetNumAtoms() + 0.5 for parts in PARTS],
    }
).assign(twice=lambda table: 2 * table["atoms"].where(table.index % 4 > 0))
EMBED = ["embed", "--molecules=m.csv", "--out=z.csv"]


@pytest.fixture(autouse=True)
def few_trees(monkeypatch):
    monkeypatch.setattr(columns, "TREES", 10)
    TABLE.to_csv("m.csv", index=False)


def test_the_graph_is_rdkit_s_however_a_molecule_is_written():
    found = molecules.Molecules.of(["N[C@@H](C)C(=O)O", "[Na+]", "OC(=O)[C@H](C)N"], False)
    first, _, second = np.split(found.atoms, found.offsets[1:-1])
    assert sorted(first.tolist()) == sorted(second.tolist())
    assert first[:, 0].tolist() == [7, 6, 6, 6, 8, 8]
    Path("m.csv").write_text("CC(=O)Oc1ccccc1 ester\nCCO ethanol\n")
    graph = MoleculeDataModule("m.csv").graph
    expected = Chem.GetAdjacencyMatrix(Chem.MolFromSmiles("CC(=O)Oc1ccccc1.CCO"), useBO=True)
    orders = torch.zeros(13, 13).index_put(
        tuple(graph.edge_index), graph.edge_attr[:, :4] @ torch.tensor([1, 2, 3, 1.5])
    )
    np.testing.assert_array_equal(orders, expected)


@pytest.mark.parametrize("with_labels", [True, False])
def test_invalid_strings_are_named_and_no_row_shifts(cli, with_labels):
    table = TABLE.copy()
    table.loc[[0, 7, 215], "smiles"] = ["C1CC", "", "CC O"]
    table[["smiles", *["chlorine"] * with_labels]].to_csv("m.csv", index=False)
    answers = ["--label=chlorine", "--predictions=p.csv"] * with_labels + [
        "--clusters=c.csv",
        "--errors",
    ]
    cli(*EMBED, "--epochs=1", "--run_dir=run", *answers)
    for name in ("z", "c", *"p" * with_labels):
        found = pd.read_csv(f"{name}.csv")
        assert found["id"].fillna("").tolist() == table["smiles"].tolist()
        assert np.flatnonzero(found.iloc[:, 1].isna()).tolist() == [0, 7, 215]
    z = pd.read_csv("z.csv", index_col="id").filter(regex="^z")
    TABLE.to_csv("m.csv", index=False)
    cli(*EMBED, "--checkpoint=run/checkpoints/last.ckpt")
    np.testing.assert_allclose(pd.read_csv("z.csv", index_col="id")[8:215], z[8:215], atol=1e-4)


def test_the_warning_has_the_string_and_its_row(caplog):
    Path("m.csv").write_text("name,SMILES\na,CCO\nb,C1CC\nc,CCN\n")
    assert MoleculeDataModule("m.csv", id="name").graph.skipped == [(1, "b")]
    assert "'C1CC' (row 2 of m.csv)" in caplog.text


def test_no_scaffold_is_in_two_parts():
    split = MoleculeDataModule("m.csv", label="chlorine").graph.split
    scaffolds = pd.Series(molecules.Molecules.of(TABLE["smiles"], True).scaffolds)
    assert (pd.Series(split).groupby(scaffolds).nunique() == 1).all()
    assert [np.mean(split == part) for part in (TRAIN, VAL, TEST)] == pytest.approx(
        [0.8, 0.1, 0.1], abs=0.03
    )
    few = MoleculeDataModule("m.csv", label="chlorine", max_labels=20).graph.split
    assert np.sum(few == TRAIN) == 20
    assert np.array_equal(few == TEST, split == TEST)


def test_several_labels_with_gaps_are_scored_beside_a_forest_and_fine_tuned_on(cli):
    printed = cli(*EMBED, "--label", "chlorine", "sulphur", "--epochs=2", "--run_dir=run")
    assert "The best cheap reference is 'forest'" in printed
    graph, expected = MoleculeDataModule("m.csv", label=["chlorine", "sulphur"]).graph, []
    for name in ("chlorine", "sulphur"):
        train, test = (
            np.flatnonzero((graph.split == own) & TABLE[name].notna()) for own in (TRAIN, TEST)
        )
        forest = RandomForestClassifier(10, random_state=0).fit(
            graph.fingerprints[train], TABLE[name][train]
        )
        expected.append(
            roc_auc_score(TABLE[name][test], forest.predict_proba(graph.fingerprints[test])[:, 1])
        )
    assert results("run")["test/reference_roc_auc"] == pytest.approx(np.mean(expected))

    options = ["--trainer.max_epochs=8", "--run_dir=tuned", "--predictions=p.csv"]
    assert "cheap reference" in cli("finetune", "--ckpt_path=run/checkpoints/last.ckpt", *options)
    found = pd.read_csv("p.csv")
    assert results("tuned")["test/roc_auc"] > 0.9
    assert (
        roc_auc_score(TABLE["smiles"].str.contains("s")[::5], found["probability_sulphur"][::5])
        > 0.9
    )
    assert FineTune.load("tuned/checkpoints/last.ckpt").class_names == ["chlorine", "sulphur"]
    cli("report", "run", "tuned")


def test_several_numbers_with_gaps_are_regressed(cli):
    cli(
        *EMBED,
        "--label",
        "atoms",
        "twice",
        "--task=regression",
        "--epochs=1",
        "--run_dir=run",
        "--predictions=p.csv",
    )
    assert (
        np.corrcoef(pd.read_csv("p.csv")["prediction_twice"][::4], TABLE["atoms"][::4])[0, 1] > 0.9
    )
    cli(
        "finetune",
        "--ckpt_path=run/checkpoints/last.ckpt",
        "--trainer.max_epochs=8",
        "--predictions=p.csv",
    )
    assert (pd.read_csv("p.csv")["prediction_twice"] - 2 * TABLE["atoms"]).abs().mean() < 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--edges=m.csv"], "--edges does not apply"),
        (["--smiles=atoms"], "cannot read 216 of the 216"),
        (["--label", "chlorine", "atoms"], "all have two classes, or all be numbers"),
    ],
)
def test_what_cannot_work_is_refused_before_training(cli, options, message):
    assert message in cli.error(*EMBED, *options)
    assert not Path("runs").exists()


def test_a_missing_extra_is_named(cli, monkeypatch):
    monkeypatch.setattr(molecules, "find_spec", lambda _: None)
    assert "[molecules]" in cli.error(*EMBED)
