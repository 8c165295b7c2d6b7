"""The entry point of both commands. It imports next to nothing, so that Ctrl-C is quiet from the start."""

import gc
import signal
import sys

_REPEATS = 3  # few, since a debugger's prompt drops every one


class _Interrupt(KeyboardInterrupt):
    """A subclass, since CPython ignores the exit code once a plain one has left an ``exec``, as dataclasses use."""

    def __del__(self) -> None:
        # Callbacks and compiled modules' start-up code drop any exception, so a dropped one is raised again.
        if sys.platform != "win32":
            signal.setitimer(signal.ITIMER_REAL, 0.01)


def _report_unless_interrupt(dropped: "sys.UnraisableHookArgs") -> None:
    if dropped.exc_type is not _Interrupt:
        sys.__unraisablehook__(dropped)


def main() -> None:
    interrupts = []

    def interrupt(*_: object) -> None:
        interrupts.append(True)
        repeat(len(interrupts) <= _REPEATS)
        sys.unraisablehook = _report_unless_interrupt
        raise _Interrupt

    def repeat(wanted: bool) -> None:
        if interrupts and sys.platform != "win32":
            signal.signal(signal.SIGALRM, interrupt if wanted else signal.SIG_IGN)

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
        repeat(False)
        gc.freeze()  # or Python spends a second or two collecting torch's objects on its way out


if __name__ == "__main__":
    main()
