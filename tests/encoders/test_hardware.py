import pytest
import torch

from protovox.encoders import hardware
from protovox.encoders.hardware import choose_device, fastest_dtype, frozen_dtype, no_coarser_than
from protovox.errors import InputError

CPU = torch.device("cpu")


@pytest.fixture
def cpu_with_bf16(monkeypatch):
    for name in ("PROTOVOX_PRECISION", "ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA", "ATEN_CPU_CAPABILITY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True}, raising=False)
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    monkeypatch.setattr(hardware, "has_int8", lambda: True)
    return monkeypatch


@pytest.mark.parametrize(
    ("name", "value", "frozen", "trained"),
    [
        ("PROTOVOX_PRECISION", "", torch.bfloat16, torch.bfloat16),
        ("PROTOVOX_PRECISION", "int8", torch.int8, torch.bfloat16),
        ("PROTOVOX_PRECISION", "float32", torch.float32, torch.float32),
        ("ONEDNN_MAX_CPU_ISA", "avx2", torch.int8, torch.float32),
        ("DNNL_MAX_CPU_ISA", "AVX512_CORE_VNNI", torch.int8, torch.float32),
        ("ONEDNN_MAX_CPU_ISA", "AVX512_CORE_BF16", torch.bfloat16, torch.bfloat16),
        ("ATEN_CPU_CAPABILITY", "avx2", torch.int8, torch.float32),
    ],
)
def test_the_precision_follows_the_user_and_any_cap(cpu_with_bf16, name, value, frozen, trained):
    cpu_with_bf16.setenv(name, value)
    assert (frozen_dtype(CPU), fastest_dtype(CPU)) == (frozen, trained)


def test_int8_gives_way_where_it_is_barred_or_absent(cpu_with_bf16):
    cpu_with_bf16.setattr(torch.cpu, "get_capabilities", dict)
    with no_coarser_than(torch.bfloat16):
        assert frozen_dtype(CPU) == torch.float32
    assert frozen_dtype(CPU, bears_int8=False) == torch.float32
    assert (frozen_dtype(CPU), frozen_dtype(torch.device("mps"))) == (torch.int8, torch.float32)
    cpu_with_bf16.setattr(hardware, "has_int8", lambda: False)
    assert frozen_dtype(CPU) == torch.float32


def test_an_unknown_precision_is_refused(monkeypatch):
    monkeypatch.setenv("PROTOVOX_PRECISION", "int4")
    with pytest.raises(InputError, match=r"int4.*fp32, bf16 or int8"):
        frozen_dtype(CPU)


@pytest.fixture
def gpus(monkeypatch):
    """Makes torch list GPUs, whose kernels raise `error` if there is one."""

    def pretend(cards=0, mps=False, error=None):
        def ones(*_, device):
            if error:
                raise RuntimeError(error)
            return torch.zeros(2)

        monkeypatch.setattr(torch.cuda, "is_available", lambda: cards > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: cards)
        monkeypatch.setattr(torch.cuda, "current_device", lambda: cards - 1)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
        monkeypatch.setattr(torch, "ones", ones)

    hardware._or_cpu.cache_clear()
    yield pretend
    hardware._or_cpu.cache_clear()


def test_cuda_gets_the_index_of_the_callers_card(gpus):
    gpus(cards=3)
    assert [str(choose_device(name)) for name in ("auto", "cuda", "cuda:0")] == ["cuda:2", "cuda:2", "cuda:0"]


def test_auto_takes_an_apple_gpu_and_gives_it_one_thread(gpus):
    gpus(mps=True)
    with hardware.one_core_each(device := choose_device()) as threads:
        assert (device, threads) == (torch.device("mps"), 1)


def test_an_absent_gpu_is_refused_with_the_devices_that_there_are(gpus):
    gpus(cards=1)
    with pytest.raises(InputError, match=r"mps.*--device cpu or cuda:0\."):
        choose_device("mps")


def test_a_card_without_kernels_gives_way_to_the_cpu_with_one_note(gpus, capsys):
    gpus(cards=1, error="CUDA error: no kernel image is available for execution on the device\nMore.")
    assert choose_device() == choose_device("cuda") == CPU
    assert capsys.readouterr().err.count("no kernel image") == 1
