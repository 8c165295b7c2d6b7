"""Lets asv time each commit's own code on the libraries of the environment that runs asv.

asv loads this file as a plug-in, and then runs it as the install step in an environment of its own.
"""

import os
import sys
import sysconfig
from pathlib import Path

_LIBRARIES = "DRE_BENCH_ASV_LIBRARIES"


def setup() -> None:
    from asv.machine import Machine

    os.environ[_LIBRARIES] = sysconfig.get_path("purelib")
    Machine.load(interactive=True, use_defaults=True)  # on first use, asv would stop to ask about the machine


if __name__ == "__main__":
    # Folders in a .pth file are searched in order, and their own .pth files are not read. So the
    # commit under test comes first, and the editable install of the working tree stays out of sight.
    Path(sysconfig.get_path("purelib"), "dre_bench.pth").write_text(f"{sys.argv[1]}\n{os.environ[_LIBRARIES]}\n")
