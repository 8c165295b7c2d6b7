"""Writing a new plug-in from a template."""

import keyword
import re
from importlib.resources import files
from pathlib import Path
from typing import cast

from dre_bench.common.files import write_text
from dre_bench.plugins import registry
from dre_bench.protocol import InputError


def scaffold(template: str, name: str) -> Path:
    kind: registry.Kind = cast(registry.Kind, "method" if template in ("loss", "path") else template)
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,60}", name):
        raise InputError(f"{name!r} will not do as a name. Use a letter, then letters, digits and _.")
    path = Path(f"{kind}s", f"{name}.py")
    origin = registry.origins(kind).get(name)
    if origin and (origin != registry.BUILT_IN or name in registry.ALWAYS_BUILT_IN):
        raise InputError(f"The {kind} {name!r} exists already ({origin}). Choose another name.")
    text = files(__package__).joinpath("templates", f"{template}.py.txt").read_text("utf-8")
    title = name.title().replace("_", "")
    if keyword.iskeyword(title) or re.search(rf"\b{title}\b", text):
        title += "Plugin"
    function = f"{name}_network" if keyword.iskeyword(name) or name in ("nn", "int") else name
    write_text(path, text.replace("CLASS_NAME", title).replace("FUNCTION_NAME", function))
    return path
