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
    """Write a plug-in under the current directory, and return its path."""
    kind = cast(registry.Kind, "method" if template in ("loss", "path") else template)
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,60}", name):
        raise InputError(f"{name!r} will not do as a name. Use a letter, then letters, digits and _.")
    origin = registry.origins(kind).get(name)
    may_shadow = origin == registry.BUILT_IN and name not in registry.ALWAYS_BUILT_IN
    if origin and not may_shadow:
        raise InputError(f"The {kind} {name!r} exists already ({origin}). Choose another name.")

    template_file = files(__package__).joinpath("templates", f"{template}.py.txt")
    text = template_file.read_text("utf-8")
    text = text.replace("CLASS_NAME", _class_name(name, text))
    text = text.replace("FUNCTION_NAME", _function_name(name))
    path = Path(f"{kind}s", f"{name}.py")
    write_text(path, text)
    return path


def _class_name(name: str, template_text: str) -> str:
    """Return a class name that is neither a keyword nor a word that the template uses."""
    title = name.title().replace("_", "")
    if keyword.iskeyword(title) or re.search(rf"\b{title}\b", template_text):
        return f"{title}Plugin"
    return title


def _function_name(name: str) -> str:
    """Return a function name that is neither a keyword nor a name that the network's template needs."""
    if keyword.iskeyword(name) or name in ("nn", "int"):
        return f"{name}_network"
    return name
