import pytest
import torch
from torch.nn.functional import gelu

from protovox.encoders.int8 import Int8Dense, has_int8

pytestmark = pytest.mark.skipif(not torch.backends.mkl.is_available(), reason="int8 needs an x86 CPU.")


@pytest.mark.parametrize("after_gelu", [False, True])
@pytest.mark.parametrize("width", [64, 33])
def test_int8_is_close_and_independent_of_the_batch(after_gelu, width):
    torch.manual_seed(0)
    weight, bias, x = (
        torch.randn(48, width),
        torch.randn(48),
        torch.randn(9, width) * torch.arange(9)[:, None],
    )
    x = gelu(x) if after_gelu else x
    quick, exact = Int8Dense(weight, bias, after_gelu=after_gelu), x @ weight.T + bias
    assert ((quick(x.clone()) - exact).norm(dim=1) <= 0.02 * exact.norm(dim=1)).all()
    assert torch.equal(quick(x[1:3].clone()), quick(x.clone())[1:3])


@pytest.mark.parametrize("rows", [1, 7, 200])
def test_the_largest_inputs_and_weights_do_not_saturate(rows):
    signs = torch.randn(64, 512, generator=torch.Generator().manual_seed(0)).sign()
    weight = signs * torch.tensor([1.0, 0.01]).repeat(256)
    found = Int8Dense(weight, torch.zeros(64))(torch.ones(rows, 512))
    torch.testing.assert_close(found, weight.sum(1).expand(rows, -1), atol=0.5, rtol=0.02)


def test_a_torch_without_the_kernel_is_noticed(monkeypatch):
    assert has_int8()
    monkeypatch.setattr(torch.ops, "onednn", object())
    assert not has_int8.__wrapped__()
