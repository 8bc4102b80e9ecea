"""Whether an estimator has a method `weights(X)`.

A job's key depends on the answer. It is read from the text, since importing the user's code can take seconds.
"""

import ast
import inspect
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any


def has_weights(model: Any) -> bool:
    """For an object or its class. scikit-learn has arguments called `weights`, which are no methods."""
    method: Any = inspect.getattr_static(model if isinstance(model, type) else type(model), "weights", None)
    with suppress(TypeError, ValueError):
        inspect.signature(method).bind("self", "X")
        return not isinstance(method, staticmethod)
    return False


def defines_weights(name: str, texts: list[bytes]) -> bool:
    """Follow a name through base classes, aliases and the functions that build a model."""
    if not any(b"def weights" in text for text in texts):
        return False
    waiting, seen = [name], {name}
    while waiting:
        for node in _definitions(waiting.pop(), texts):
            if isinstance(node, ast.ClassDef) and any(map(_is_weights, node.body)):
                return True
            parts = node.bases if isinstance(node, ast.ClassDef) else [node]
            fields = (vars(inner) for part in parts for inner in ast.walk(part))
            names = {field[key] for field in fields for key in ("id", "attr", "name") if field.get(key)}
            waiting += names - seen
            seen |= names
    return False


def _definitions(name: str, texts: list[bytes]) -> Iterator[ast.AST]:
    mention = re.compile(rf"(class|def|as) +{re.escape(name)}\b|\n{re.escape(name)} *=".encode())
    for text in filter(mention.search, texts):
        with suppress(SyntaxError, ValueError):
            for node in ast.walk(ast.parse(text)):
                if isinstance(node, ast.Assign):
                    defined = getattr(node.targets[0], "id", None) if node.col_offset == 0 else None
                else:
                    defined = getattr(node, "asname" if isinstance(node, ast.alias) else "name", None)
                if defined == name:
                    yield node


def _is_weights(node: ast.stmt) -> bool:
    if not isinstance(node, ast.FunctionDef) or node.name != "weights":
        return False
    if any(ast.unparse(decorator) in ("staticmethod", "classmethod") for decorator in node.decorator_list):
        return False
    arguments = len(node.args.posonlyargs + node.args.args)
    return arguments - len(node.args.defaults) <= 2 <= arguments
