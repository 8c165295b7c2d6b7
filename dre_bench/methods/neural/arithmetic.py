"""The fastest way to gather and multiply stacks of small matrices, by device."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor

_thread_pools = cache(ThreadpoolController)


def product(left: Tensor, right: Tensor, out: Tensor) -> Callable[[], object]:
    """Bind ``out = left @ right``, for (trials, rows, columns) tensors that keep their memory."""
    trials, rows, inner = left.shape
    if inner == 1:
        return partial(torch.mul, left, right, out=out)
    if not _on_host(out) or out.dtype != torch.float32:
        return partial(torch.bmm, left, right, out=out)
    # On small matrices NumPy's BLAS beats torch's, and it can work on the same memory.
    strip = _strip_height(rows) if right[0].numel() <= 2**15 else rows
    strips, results = (x.view(trials, -1, strip, x.shape[2]).numpy() for x in (left, out))
    return partial(np.matmul, strips, right[:, None].numpy(), out=results)


def take_rows(table: Tensor, rows: Tensor) -> Tensor:
    """``table[rows]``. NumPy copies short rows several times faster than torch does."""
    if _on_host(table):
        return torch.from_numpy(table.numpy().take(rows.numpy(), 0))
    return table[rows]


def _on_host(tensor: Tensor) -> bool:
    return tensor.is_cpu


def _strip_height(rows: int) -> int:
    """With AVX-512, OpenBLAS multiplies a thin strip without repacking it, which is about 15% faster."""
    architectures = {pool.get("architecture") for pool in _thread_pools().info()}
    if not architectures & {"SkylakeX", "Cooperlake", "SapphireRapids"}:
        return rows
    return next((height for height in (10, 8) if rows % height == 0), rows)


@contextmanager
def fast_arithmetic() -> Iterator[None]:
    """Adam's moments for dead units decay into denormals, and two thread pools would fight for the cores.

    Convolutions on a GPU would use TF32, whose results would share their keys with float32's.
    """
    allowed_tf32 = torch.backends.cudnn.conv.fp32_precision == "tf32"  # type: ignore[attr-defined]
    torch.backends.cudnn.allow_tf32 = False
    torch.set_flush_denormal(True)
    try:
        with _thread_pools().limit(limits=1), np.errstate(all="ignore"), torch.enable_grad():
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.backends.cudnn.allow_tf32 = allowed_tf32
