"""The entry point of both commands. It imports next to nothing, so that Ctrl-C is quiet from the start."""

import gc
import signal
import sys


class _Interrupt(KeyboardInterrupt):
    """A subclass, since CPython ignores the exit code once a plain one has left an ``exec``, as dataclasses use."""


def main() -> None:
    interrupts = []

    def interrupt(*_: object) -> None:
        interrupts.append(True)
        raise _Interrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    try:
        from dre_bench.cli import main as command_line

        command_line.main()
    except BaseException:
        if interrupts:  # a library that is interrupted while it loads raises errors of its own
            sys.exit(130)
        raise
    finally:
        gc.freeze()  # or Python spends a second or two collecting torch's objects on its way out


if __name__ == "__main__":
    main()
