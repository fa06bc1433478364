import os
import subprocess
import sys

import pytest
import torch

from tabptm.compute.gpu_search import HAS_TRITON, l1_distances, smallest

SHAPES = [(1, 1, 1), (64, 128, 4), (70, 300, 7), (130, 5, 33)]
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
needs_triton = pytest.mark.skipif(not HAS_TRITON, reason="needs Triton")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]


def random(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(sum(shape)))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("n_a", "n_b", "n_columns"), [*SHAPES, (0, 3, 2)])
def test_l1_distances_match_the_formula(device, n_a, n_b, n_columns):
    a, b = random(n_a, n_columns), random(n_b, n_columns) + 1
    found = l1_distances(a.to(device), b.to(device))
    torch.testing.assert_close(found.cpu(), (a[:, None] - b).abs().sum(2))


@pytest.mark.parametrize("device", DEVICES)
def test_l1_distances_between_stacks(device):
    a, b = random(3, 70, 7), random(3, 130, 7)
    found = l1_distances(a.to(device), b.to(device))
    torch.testing.assert_close(found.cpu(), (a[:, :, None] - b[:, None]).abs().sum(3))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("n", [8, 2176, 5000])
@pytest.mark.parametrize("decimals", [0, 6], ids=["ties", "distinct"])
def test_smallest_matches_a_sort(device, n, decimals):
    distances = random(9, n).round(decimals=decimals).to(device)
    values, positions = smallest(distances, 8)
    assert torch.equal(values, distances.sort().values[:, :8])
    assert torch.equal(distances.gather(1, positions), values)
    assert all(len(set(row)) == 8 for row in positions.tolist())


@needs_triton
def test_kernel_in_the_triton_interpreter():
    # Triton reads the switch when a kernel is defined, so this needs a process of its own.
    script = f"""
import torch
from tabptm.compute.gpu_search import _l1_in_tiles
torch.manual_seed(0)
for n_a, n_b, n_columns in {SHAPES}:
    a, b = torch.randn(2, n_a, n_columns), torch.randn(2, n_b, n_columns)
    torch.testing.assert_close(_l1_in_tiles(a, b), torch.cdist(a, b, p=1))
"""
    environment = os.environ | {"TRITON_INTERPRET": "1"}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


@needs_triton
def test_kernel_compiles_for_an_h100():
    import triton
    from triton.backends.compiler import GPUTarget

    from tabptm.compute.gpu_search import _l1_program

    constants = {"TILE_A": 64, "TILE_B": 128}
    signature = {"a": "*fp32", "b": "*fp32", "out": "*fp32", "n_a": "i32", "n_b": "i32"}
    signature |= {"n_columns": "i32"} | dict.fromkeys(constants, "constexpr")
    source = triton.compiler.ASTSource(_l1_program, signature, constants)
    assert triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["cubin"]
