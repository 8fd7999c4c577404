"""From columns and matrices to features."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import StandardScaler

from aug_mae import AugMAEError, FileDataModule
from aug_mae.features.columns import scaling, table
from aug_mae.features.columns.scaling import Scaling
from aug_mae.features.columns.table import ColumnSchema
from support import community_edges
from support.columns import reader


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["1.5", "-2e3", "+.5", "", "N/A"], {}, [1.5, -2000, 0.5, np.nan, np.nan]),
        (["1,5", "1.234,5", "7"], {}, [1.5, 1234.5, 7]),
        (["1,234.5", "1,234"], {}, [1234.5, 1234]),
        (["1 234,5", "1\u202f000"], {}, [1234.5, 1000]),
        (["1.234", "2"], {}, [1.234, 2]),
        (["0.123", "1.234"], {"delimiter": ";"}, [0.123, 1.234]),
        (["1.234", "2"], {"delimiter": ";", "other": ["0,5", "1"]}, [1234, 2]),
        (["1,234", "2"], {"decimal": ","}, [1.234, 2]),
        (["€5", "(2.5)", "\u22123 €", "12"], {}, [5, -2.5, -3, 12]),
        (["₹1,200.50", "-₹3", "₹ -4", "(₹5)", "₹ (6)"], {}, [1200.5, -3, -4, -5, -6]),
        (["$-", "$ -", "$1,807.00", "-"], {}, [0, 0, 1807, np.nan]),
        (["-   €", "(1 527,50 €)", "2\u00a0€"], {}, [0, -1527.5, 2]),
        (["TRUE", "no", "Yes"], {}, [1, 0, 1]),
    ],
)
def test_numbers(cells, options, values):
    np.testing.assert_array_equal(reader(x=cells, **options).read(0), values)


def test_a_sign_between_two_numbers_does_not_join_them():
    schema = ColumnSchema.fit(reader(band=["10% 20%", "20% 30%"] * 5))
    assert schema.categories == {"band": ["10% 20%", "20% 30%"]}


def test_which_columns_become_what(caplog):
    rng, rows = np.random.default_rng(0), range(60)
    table = reader(
        height=rng.normal(170, 10, 60),
        population=rng.choice(10**7, 60, replace=False),
        flag=[i % 7 == 0 for i in rows],
        colour=[("Red", "red.", "blue", "")[i % 4] for i in rows],
        postcode=[f"0{i % 3}100" for i in rows],
        team_id=[100 + i % 2 for i in rows],
        account_id=rng.choice(10**7, 60, replace=False),
        row=rng.permutation(60),
        comment=[f"free text {i}" for i in rows],
        joined=[f"2020-01-{i % 9 + 1:02}" for i in rows],
        planet=["earth"] * 60,
    )
    with caplog.at_level("INFO", "aug_mae"):
        schema = ColumnSchema.fit(table)
    assert schema.numbers == ["flag", "height", "population"]
    assert schema.categories == {
        "colour": ["blue", "red"],
        "postcode": ["00100", "01100", "02100"],
        "team_id": ["100", "101"],
    }
    left_out = " ".join(line for line in caplog.messages if line.startswith("Left out"))
    assert all(name in left_out for name in ("account_id", "row", "comment", "planet"))
    assert list(schema.dates) == ["joined"]


def test_new_data_is_encoded_by_the_fitted_schema():
    schema = ColumnSchema.fit(reader(x=[1, 2, 3, 6], kind=["a", "b", "a", "b"]))
    numbers, kinds = schema(reader(extra=[0, 0, 0], KIND=["B", "new", "a"], x=[3, 10, ""]))
    expected = StandardScaler().fit([[1], [2], [3], [6]]).transform([[3], [10], [3]])
    np.testing.assert_allclose(numbers, expected, atol=1e-6)
    assert kinds.toarray().tolist() == [[0, 1], [0, 0], [1, 0]]
    with pytest.raises(AugMAEError, match="lacks the columns 'kind'"):
        schema(reader(x=[1]))


def test_too_many_categories_are_refused(monkeypatch):
    monkeypatch.setattr(table, "MAX_CATEGORIES", 5)
    with pytest.raises(AugMAEError, match=r"6 categories in column 'kind'.*`ignore`"):
        ColumnSchema.fit(reader(kind=list("abcdef") * 3))


@pytest.mark.parametrize("block_values", [50, 10**6])
@pytest.mark.parametrize("with_dense_column", [False, True])
def test_counts_stay_sparse_however_they_are_stored(monkeypatch, block_values, with_dense_column):
    monkeypatch.setattr(scaling, "_BLOCK_VALUES", block_values)
    rng = np.random.default_rng(0)
    x = rng.poisson(0.2, (200, 6)).astype(float)
    x[:, 0] = x[:, 0] > 0
    if with_dense_column:
        x[:, 5] = rng.normal(50, 3, 200)
    first, second = (Scaling.fit(m)(m) for m in (x, sp.csr_array(x)))
    np.testing.assert_allclose(first.toarray(), second.toarray(), atol=1e-6)
    np.testing.assert_array_equal(first.toarray() != 0, x != 0)
    np.testing.assert_array_equal(first.toarray()[:, 0], x[:, 0])


def test_scaling_does_not_depend_on_the_unit_and_tames_a_long_tail():
    x = np.random.default_rng(0).lognormal(0, 2, (500, 1))
    scaled = [Scaling.fit(x * unit)(x * unit) for unit in (1, 1e-30, 1e200)]
    np.testing.assert_allclose(scaled[1:], [scaled[0]] * 2, atol=1e-4)
    assert np.subtract(*np.percentile(scaled[0], [75, 25])) > 0.5


def featureless(seed, extra=()):
    edges = pd.DataFrame([*np.transpose(community_edges(300, 5, mixing=0.1, seed=seed)), *extra])
    edges.to_csv(path := f"edges-{seed}-{len(extra)}.csv", header=["from", "to"], index=False)
    return FileDataModule(path)


def test_built_features_tell_communities_apart():
    graph = featureless(0).graph
    found = KMeans(5, n_init=5, random_state=0).fit_predict(graph.features)
    assert adjusted_rand_score(graph.ids.astype(int) % 5, found) > 0.9


def test_built_features_carry_over_to_a_grown_graph_and_not_to_another():
    old, grown, other = featureless(0), featureless(0, extra=[(300, 0), (300, 5)]), featureless(1)
    before = pd.DataFrame(old.graph.features, old.graph.ids)
    for data in (grown, other):
        data.load_state_dict(old.state_dict())
    after = pd.DataFrame(grown.graph.features, grown.graph.ids).loc[before.index]
    assert (before * after).sum(axis=1).drop(["0", "5"]).min() > 0.95
    with pytest.raises(AugMAEError, match="do not carry over to another graph"):
        other.load()
