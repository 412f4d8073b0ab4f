"""The ways in which a file's conditions are taken out, one at a time."""

import ast
from collections.abc import Sequence
from typing import NamedTuple


class Mutant(NamedTuple):
    lines: Sequence[int]
    label: str
    text: str


def of(text):
    for position, original in enumerate(ast.walk(ast.parse(text))):
        for condition, value in _changes(original):
            tree = ast.parse(text)
            _force(list(ast.walk(tree))[position], original, condition, value)
            label = f"{'always' if value else 'never'}: {ast.unparse(condition)}"
            yield Mutant(
                range(condition.lineno, condition.end_lineno + 1), label, ast.unparse(tree)
            )


def _changes(node):
    match node:
        case ast.If() if ast.unparse(node.test) not in ("TYPE_CHECKING", "__name__ == '__main__'"):
            return [(node.test, False)]
        case ast.IfExp():
            return [(node.test, False), (node.test, True)]
        case ast.BoolOp(op=ast.Or()):
            # A constant there is a default, and guards nothing.
            return [(each, False) for each in node.values if not isinstance(each, ast.Constant)]
    return []


def _force(node, original, condition, value):
    if isinstance(node, ast.BoolOp):
        node.values[original.values.index(condition)] = ast.Constant(None)
    else:  # The condition is still worked out, since it may bind a name.
        node.test = ast.BoolOp(ast.Or() if value else ast.And(), [node.test, ast.Constant(value)])
