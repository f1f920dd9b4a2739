"""Write the API reference, docs/api.md, from the signatures and docstrings of the public names."""

import importlib
import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from torchgait.storage import write_text

PAGE = Path(__file__).with_name("api.md")
MODULES = [
    "torchgait",
    "torchgait.mocap",
    "torchgait.mocap.synthetic",
    "torchgait.gait",
    "torchgait.metrics",
    "torchgait.hmp",
    "torchgait.hmp.baselines",
    "torchgait.lightning",
    "torchgait.viz",
]
HEADER = """# API reference

`python docs/make_reference.py` writes this page from the docstrings. The examples run as tests.
"""


def markdown(docstring: str) -> str:
    """Turn Google-style sections into lists, and examples and indented formulas into code."""
    blocks = []
    for block in re.split(r"\n\s*\n", docstring):
        title, _, body = block.partition("\n")
        if title in ("Args:", "Attributes:", "Returns:", "Raises:", "Example:"):
            block = inspect.cleandoc("\n" + body)
            if title in ("Args:", "Attributes:"):
                block = re.sub(r"^(\S[^:\n]*):", r"- `\1`:", block, flags=re.MULTILINE)
            elif title != "Example:":
                block = f"{title[:-1]} {block[0].lower()}{block[1:]}"
        if block.lstrip().startswith(">>>"):
            block = f"```pycon\n{inspect.cleandoc(chr(10) + block)}\n```"
        blocks.append(block)
    return "\n\n".join(blocks)


def call(name: str, function: Any) -> str:
    """Return the call without annotations: the docstring gives the shapes."""
    parameters = [
        parameter.replace(annotation=inspect.Parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self" and not parameter.name.startswith("_")
    ]
    signature = re.sub(r"<function (\S+) at 0x\w+>", r"\1", str(inspect.Signature(parameters)))
    return f"`{name}{signature}`"


def members(owner: type) -> Iterator[str]:
    """Describe the public methods and properties that torchgait itself defines and documents."""
    ours = [base for base in reversed(owner.__mro__) if base.__module__.startswith("torchgait")]
    for name, member in {name: m for base in ours for name, m in vars(base).items()}.items():
        is_property = isinstance(member, property | cached_property)
        is_method = inspect.isfunction(member) or isinstance(member, classmethod | staticmethod)
        if not name.startswith("_") and (is_property or is_method) and member.__doc__:
            title = f"`.{name}`" if is_property else call(f".{name}", getattr(owner, name))
            yield f"{title}: {markdown(inspect.cleandoc(member.__doc__))}"


def public_items(module: Any) -> Iterator[tuple[str, Any]]:
    own = [n for n, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__]
    for name in sorted(getattr(module, "__all__", own), key=str.lower):
        if not name.startswith("_") and callable(item := getattr(module, name)):
            yield name, item


def reference() -> str:
    parts, seen = [HEADER.strip()], set()
    for module in map(importlib.import_module, MODULES):
        items = [(name, item) for name, item in public_items(module) if item not in seen]
        seen.update(item for _, item in items)
        parts += [f"## {module.__name__}", ", ".join(f"`{name}`" for name, _ in items)]
        for name, item in items:
            parts.append(f"### {name}")
            if not inspect.isclass(item) or _is_built(item):
                parts.append(call(name, item))
            parts.append(markdown(inspect.cleandoc(item.__doc__)))
            parts += members(item) if inspect.isclass(item) else []
    return "\n\n".join(parts) + "\n"


def _is_built(owner: type) -> bool:
    return getattr(owner.__init__, "__module__", "").startswith("torchgait")


if __name__ == "__main__":
    write_text(PAGE, reference())
