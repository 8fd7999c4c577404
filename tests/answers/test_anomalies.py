"""Anomaly scores."""

import pandas as pd

from support.communities import write_communities


def test_planted_anomalies_rank_first_with_their_columns_and_lone_nodes_do_not(cli):
    nodes = write_communities()[["height", "shade", "noise", "colour"]]
    nodes.loc[[0, 4], "height"], nodes.loc[[1, 5], "colour"] = 4.0, "blue"
    lone = nodes.iloc[20:40].set_axis(range(300, 320))
    lone.loc[300, "height"] = 9.0
    pd.concat([nodes, lone]).to_csv("nodes.csv", index_label="id")
    cli("embed", "--edges=edges.csv", "--nodes=nodes.csv", "--errors", "--out=z.csv")
    found = pd.read_csv("z.csv", index_col=0)
    ranks = found["reconstruction_error"].rank(ascending=False)
    assert ranks[[0, 4, 1, 5, 300]].max() <= 15
    assert 80 < ranks[lone.index].median() < 180
    worst = found["worst_columns"].str.split("; ").str[0]
    assert worst[[0, 4, 1, 5, 300]].tolist() == ["height", "height", "colour", "colour", "height"]
