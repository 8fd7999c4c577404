import math

import pytest
import torch
import torch.nn.functional as F

from aug_mae import losses
from aug_mae.nn.decoder import Reconstruction
from aug_mae.ops.sparse import SparseMatrix
from support import assert_same_with_gradients, oracles


def leaves(*shapes):
    return [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]


@pytest.mark.parametrize(("width", "sparse"), [(4, True), (90, True), (4, False)])
def test_cosine_error(width, sparse):
    code, weight, bias = inputs = leaves((20, width), (60, width), (60,))
    target = torch.randn(20, 60, dtype=torch.float64) * (torch.rand(20, 60) < 0.1)
    target[3] = 0
    rows = SparseMatrix.from_tensor(target) if sparse else target
    plain = 1 - F.cosine_similarity(F.linear(code, weight, bias), target)
    assert_same_with_gradients(losses.cosine_error(Reconstruction(*inputs), rows), plain, inputs)


@pytest.mark.parametrize("rows", [1, 7, 1100])
def test_uniformity(rows):
    (z,) = leaves((rows, 3))
    assert_same_with_gradients(losses.uniformity(z, 1.5), oracles.uniformity(z, 1.5), [z])


def test_ratio_penalty():
    p = torch.tensor([0.1, 0.3], requires_grad=True)
    assert_same_with_gradients(losses.ratio_penalty(p), 1 / torch.sin(math.pi * p.mean()), [p])


@pytest.mark.parametrize(("rate", "sign"), [(0.0, -1), (1.0, 1)])
def test_ratio_penalty_is_finite_at_the_ends_and_pushes_inwards(rate, sign):
    p = torch.full((3,), rate, requires_grad=True)
    penalty = losses.ratio_penalty(p)
    penalty.backward()
    assert 100 < penalty < math.inf
    assert p.grad.sign().tolist() == [sign] * 3


@pytest.mark.parametrize("within_views", [False, True])
@pytest.mark.parametrize("temperature", [losses.MIN_NCE_TEMPERATURE, 0.5])
def test_info_nce_is_a_cross_entropy(within_views, temperature):
    inputs = leaves((6, 4), (6, 4))
    z = F.normalize(torch.cat(inputs))
    view = torch.arange(12) // 6
    barred = torch.eye(12, dtype=torch.bool) if within_views else view[:, None] == view
    logits = (z @ z.T / temperature).masked_fill(barred, -torch.inf)
    plain = F.cross_entropy(logits, torch.arange(12).roll(6))
    assert_same_with_gradients(losses.info_nce(*inputs, temperature, within_views), plain, inputs)


@pytest.mark.parametrize("within_views", [False, True])
def test_info_nce_is_zero_where_two_views_share_no_row(within_views):
    assert losses.info_nce(*leaves((0, 4), (0, 4)), 0.2, within_views) == 0


def test_discrimination_is_a_logistic_loss():
    true, false = inputs = leaves((5,), (9,))
    plain = -true.sigmoid().log().mean() - (1 - false.sigmoid()).log().mean()
    assert_same_with_gradients(losses.discrimination(true, false), plain, inputs)


def test_canonical_correlation():
    inputs = leaves((20, 3), (20, 3))
    c = torch.corrcoef(torch.cat(inputs, dim=1).T)
    redundancy = sum((block - torch.eye(3)).square().sum() for block in (c[:3, :3], c[3:, 3:]))
    plain = 0.3 * redundancy - c[:3, 3:].trace()
    assert_same_with_gradients(losses.canonical_correlation(*inputs, 0.3), plain, inputs)
