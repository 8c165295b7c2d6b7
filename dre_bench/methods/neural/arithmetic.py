"""The fastest way to gather and multiply stacks of small matrices, by device."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from dre_bench.common.threads import one_thread, thread_pools


def product(left: Tensor, right: Tensor, out: Tensor) -> Callable[[], object]:
    """Return a function that computes ``out = left @ right`` in place, for tensors (trials, rows, columns)."""
    trials, rows, inner = left.shape
    if inner == 1:
        return partial(torch.mul, left, right, out=out)
    if not _on_host(out) or out.dtype != torch.float32:
        return partial(torch.bmm, left, right, out=out)
    # On small matrices NumPy's BLAS beats torch's, and it can work on the same memory.
    strip = _strip_height(rows) if right[0].numel() <= 2**15 else rows
    strips = left.view(trials, -1, strip, inner).numpy()
    results = out.view(trials, -1, strip, out.shape[2]).numpy()
    return partial(np.matmul, strips, right[:, None].numpy(), out=results)


def take_rows(table: Tensor, rows: Tensor) -> Tensor:
    """Return ``table[rows]``. NumPy copies short rows several times faster than torch does."""
    if _on_host(table):
        return torch.from_numpy(table.numpy().take(rows.numpy(), 0))
    return table[rows]


def _on_host(tensor: Tensor) -> bool:
    return tensor.is_cpu


def _strip_height(rows: int) -> int:
    """Return how many rows to multiply at once. With AVX-512, OpenBLAS is about 15% faster on thin strips."""
    architectures = {pool.get("architecture") for pool in thread_pools().info()}
    if not architectures & {"SkylakeX", "Cooperlake", "SapphireRapids"}:
        return rows
    return next((height for height in (10, 8) if rows % height == 0), rows)


@contextmanager
def fast_arithmetic() -> Iterator[None]:
    """Train on one thread, in true float32, and with denormal numbers flushed to zero.

    Adam's moments for dead units decay into the denormal range, where arithmetic is very slow.
    """
    torch.set_flush_denormal(True)
    try:
        with one_thread(), _full_precision(), np.errstate(all="ignore"), torch.enable_grad():
            yield
    finally:
        torch.set_flush_denormal(False)


@contextmanager
def plain_attention() -> Iterator[None]:
    """Compute attention from ordinary operations. Its fused kernels have no second or forward-mode derivative."""
    had_fast_path = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(value=False)
    try:
        with sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(had_fast_path)


@contextmanager
def _full_precision() -> Iterator[None]:
    """Turn off TF32 and other reduced precisions, whose results would otherwise be stored as float32's."""
    backends: Any = torch.backends
    on_gpu = [backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn]
    on_cpu = [backends.mkldnn.matmul, backends.mkldnn.conv, backends.mkldnn.rnn]
    # torch refuses to read its older flag, as `cudnn.flags` does, unless that agrees with the newer ones.
    older_flag = False
    with suppress(RuntimeError):
        older_flag = backends.cudnn.allow_tf32
        if older_flag:
            backends.cudnn.allow_tf32 = False
    reduced = [(x, x.fp32_precision) for x in [*on_gpu, *on_cpu] if x.fp32_precision not in ("ieee", "none")]
    for operation, _ in reduced:
        operation.fp32_precision = "ieee"
    try:
        yield
    finally:
        for operation, precision in reduced:
            operation.fp32_precision = "none"  # so that it follows the global setting again, if it did before
            if operation.fp32_precision != precision:
                operation.fp32_precision = precision
        if older_flag:
            backends.cudnn.allow_tf32 = True
