import numpy as np
import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention

from protovox.encoders.dense import Dense, row_products
from protovox.encoders.hardware import fastest_dtype
from protovox.encoders.pretrained.attention import Windows


@pytest.mark.parametrize("transposed", [False, True])
def test_large_products_keep_full_precision(transposed):
    rows = np.random.default_rng(0).standard_normal((900, 900), np.float32)
    rows = rows.T if transposed else rows
    found = row_products(torch.from_numpy(rows[7:500]), torch.from_numpy(rows))
    np.testing.assert_allclose(found, rows[7:500].astype(float) @ rows.T, rtol=1e-5, atol=1e-3)


def test_a_torch_without_the_private_functions_gives_the_same_products(monkeypatch):
    monkeypatch.setattr(torch.ops, "mkldnn", object())
    monkeypatch.delattr(torch.cpu, "get_capabilities", raising=False)
    monkeypatch.delattr(torch.cpu, "_is_avx512_bf16_supported", raising=False)
    rows = torch.from_numpy(np.random.default_rng(0).standard_normal((700, 700), np.float32))
    assert fastest_dtype(torch.device("cpu")) == torch.float32
    np.testing.assert_allclose(row_products(rows, rows), rows.double() @ rows.double().T, atol=1e-2)
    np.testing.assert_allclose(Dense(rows, rows[0])(rows[:2]), rows[:2] @ rows.T + rows[0], atol=1e-2)
    small = rows[:8, :8].bfloat16()
    expected = torch.nn.functional.gelu(small.double() @ small.double().T + small[0])
    np.testing.assert_allclose(Dense(small, small[0], gelu=True)(small).double(), expected, atol=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_packed_windows_attend_only_within_themselves(seed):
    rng = np.random.default_rng(seed)
    lengths = rng.permutation([1, 16, 17, 17, 801, *rng.integers(1, 60, 8)]).tolist()
    qkv = torch.from_numpy(rng.standard_normal((sum(lengths), 3, 2, 64))).bfloat16()
    alone = [scaled_dot_product_attention(*each.double().permute(1, 2, 0, 3)) for each in qkv.split(lengths)]
    expected = torch.cat(alone, dim=1).transpose(0, 1).flatten(1)
    np.testing.assert_allclose(Windows(lengths, 2).attend(qkv.flatten(1)).double(), expected, atol=0.04)
