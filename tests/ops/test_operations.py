"""The sparse and dense building blocks against torch's plain operations."""

import pytest
import torch
import torch.nn.functional as F
from torch_geometric.utils import scatter, softmax

from aug_mae.ops import sparse
from aug_mae.ops.adjacency import Adjacency
from aug_mae.ops.dense import PReLU, dropout
from aug_mae.ops.pooling import pool
from aug_mae.ops.rows import as_rows
from aug_mae.ops.sparse import Pattern, SparseMatrix, row_softmax
from support import assert_same_with_gradients


@pytest.fixture(params=range(12))
def matrix(request):
    """Of random shape, with empty rows and repeated entries; the first has no entries at all."""
    torch.manual_seed(request.param)
    height, width = torch.randint(1, 12, (2,)).tolist()
    count = 4 * request.param
    rows, columns = torch.randint(height, (count,)).sort()[0], torch.randint(width, (count,))
    values = torch.randn(count, dtype=torch.float64, requires_grad=True)
    return SparseMatrix(Pattern.from_sorted(rows, columns, height, width), values)


@pytest.mark.parametrize("kernel", [sparse._by_bags, sparse._by_csr])
def test_product_equals_gather_and_scatter(matrix, kernel, monkeypatch):
    monkeypatch.setattr(sparse, "_by_bags", kernel)
    pattern = matrix.pattern
    dense = torch.randn(pattern.width, 5, dtype=torch.float64, requires_grad=True)
    plain = scatter(matrix.values[:, None] * dense[pattern.columns], pattern.rows, 0, len(matrix))
    assert_same_with_gradients(matrix @ dense, plain, [matrix.values, dense])


def test_selected_rows_equal_dense_indexing(matrix):
    rows = torch.randint(len(matrix), (7,))
    assert_same_with_gradients(matrix[rows].to_dense(), matrix.to_dense()[rows], [matrix.values])


def test_folding_equals_one_product_for_each_head(matrix):
    folded, entries = matrix.pattern.fold(3)
    dense = torch.randn(matrix.pattern.width, 3 * 2, dtype=torch.float64)
    out = SparseMatrix(folded, matrix.values[entries]) @ dense
    torch.testing.assert_close(out, matrix.to_dense() @ dense)


def test_softmax_equals_pygs_on_huge_logits(matrix):
    logits, pattern = 1e4 * matrix.values, matrix.pattern
    theirs = softmax(logits, pattern.rows, num_nodes=pattern.height)
    assert_same_with_gradients(row_softmax(pattern, logits), theirs, [matrix.values])


@pytest.mark.parametrize("slope", [0.25, 0.0, -0.5, 2.0])
def test_prelu_equals_torchs(slope):
    layer, x = PReLU(init=slope).double(), torch.randn(9, 4).double().requires_grad_()
    assert_same_with_gradients(layer(x), F.prelu(x, layer.weight), [x, layer.weight])


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_dropout_drops_its_share_and_keeps_the_mean(rate):
    x = torch.ones(401, 399, requires_grad=True)
    out = dropout(x, rate)
    out.sum().backward()
    assert (out == 0).float().mean() == pytest.approx(rate, abs=0.005)
    assert out.mean().item() == pytest.approx(1, abs=0.03)
    assert torch.equal(x.grad, out)
    assert not torch.equal(out, dropout(x, rate))


def test_the_density_of_features_chooses_their_path():
    assert isinstance(as_rows(torch.eye(50)), SparseMatrix)
    assert isinstance(as_rows(torch.ones(50, 50).to_sparse()), torch.Tensor)


def test_dropping_edges_keeps_one_self_loop_a_node():
    adjacency = Adjacency.from_edges(torch.randint(200, (2, 20_000)), 200)
    dropped = adjacency.drop_edges(0.3)
    assert dropped.pattern.rows[dropped.is_loop].tolist() == list(range(200))
    assert (~dropped.is_loop).sum() / (~adjacency.is_loop).sum() == pytest.approx(0.7, abs=0.02)


@pytest.mark.parametrize("how", ["mean", "sum", "max"])
def test_pooling_equals_pygs(how):
    z, index = torch.randn(9, 4, requires_grad=True), torch.tensor([0, 0, 0, 2, 2, 3, 3, 3, 3])
    assert_same_with_gradients(pool(z, index, 4, how), scatter(z, index, 0, 4, how), [z])
