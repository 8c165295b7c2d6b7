"""Options that several commands share."""

from typing import Annotated

from typer import Option

SPEC = "NAME[:key=value,...]"
Seed = Annotated[int, Option(min=0, max=2**31 - 1, help="The seed that all others derive from.")]
Jobs = Annotated[int | None, Option(help="Workers on the CPU.  [default: one for each core]")]
Devices = Annotated[str, Option(help="auto, cpu, or GPUs such as cuda:0,cuda:1.")]
Timeout = Annotated[float | None, Option(metavar="SECONDS", help="Time allowed for each trial.")]
