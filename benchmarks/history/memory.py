import ctypes
import platform

from .common import CORE, draw, method

_M_MMAP_THRESHOLD = -3


class Memory:
    params = (CORE,)
    param_names = ("method",)

    def setup(self, name):
        # Left to adapt, glibc keeps freed blocks by chance, and the peak varies by more than asv's 10%.
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 128 * 1024)

    def peakmem_fit_and_ratio(self, name):
        samples = draw(50_000, 20).train
        method(name, epochs=1).fit(*samples).ratio(samples.denominator)
