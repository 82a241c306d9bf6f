"""Limits on the shape of the source, which keep it readable."""

import ast
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]
MODULES = {path.relative_to(ROOT): ast.parse(path.read_bytes()) for path in sorted((ROOT / "phenokit").rglob("*.py"))}
MOST_BRANCHES = 20


def branches(function):
    """Count the decisions in a function, each `and` and `or` among them."""
    count = 0
    for node in ast.walk(function):
        if isinstance(node, ast.If | ast.IfExp | ast.For | ast.While | ast.ExceptHandler | ast.match_case):
            count += 1
        elif isinstance(node, ast.BoolOp):
            count += len(node.values) - 1
        elif isinstance(node, ast.comprehension):
            count += 1 + len(node.ifs)
    return count


def definitions(kind):
    return [(path, node) for path, tree in MODULES.items() for node in ast.walk(tree) if isinstance(node, kind)]


def test_branches_are_counted_as_by_hand():
    assert branches(ast.parse("for a in b:\n if a and c or d: e = [f for f in a if f]")) == 6


def test_no_function_has_too_many_branches():
    counts = {f"{path}: {function.name}": branches(function) for path, function in definitions(ast.FunctionDef)}
    assert {name: count for name, count in counts.items() if count > MOST_BRANCHES} == {}


def test_no_two_classes_share_a_name():
    names = Counter(node.name.lstrip("_") for _, node in definitions(ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
