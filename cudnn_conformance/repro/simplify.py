"""Rewriting a module for one case, so that it needs less of what serves the others."""

import ast
import re
import textwrap
from collections.abc import Iterator

from ..cases import Case
from ..cases.folding import is_folded
from ..ops import CASE_TYPES
from ..ops.rnn.widened import is_widened
from .source import Edit, Source, Span

CASE_CLASSES = {
    base.__name__: base
    for kind in CASE_TYPES.values()
    for base in kind.__mro__
    if issubclass(base, Case)
}


def simplified(text: str, case: Case) -> Source:
    source = Source(re.sub(r"  # (type: ignore|noqa).*", "", text))
    source = Source(source.edited(dispatched(source, case)))
    source = Source(source.edited(without_annotations(source)))
    # One at a time, because these edits can lie inside each other.
    while edit := next(decided(source, case), None):
        source = Source(source.edited([edit]))
    return source


def dispatched(source: Source, case: Case) -> Iterator[Edit]:
    """Put the case's implementation in the place of each function that dispatches on cases."""
    functions = {f.name: f for f in source.tree.body if isinstance(f, ast.FunctionDef)}
    for name, generic in functions.items():
        registered = {
            ast.unparse(annotation): (function, decorator)
            for function in functions.values()
            for decorator in function.decorator_list
            if ast.unparse(decorator) == f"{name}.register"
            and (annotation := function.args.args[0].annotation)
        }
        for base in type(case).__mro__:
            if base.__name__ in registered:
                function, decorator = registered[base.__name__]
                heading = Span(
                    source.span(decorator).start - 1, source.word(function, function.name).end
                )
                yield source.block(generic), ""
                yield heading, f"def {name}"
                break


def without_annotations(source: Source) -> Iterator[Edit]:
    """Those in a class's body stay, as they make a dataclass's fields."""
    for parent in ast.walk(source.tree):
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, ast.FunctionDef) and node.returns:
                for argument in ast.walk(node.args):
                    if isinstance(argument, ast.arg):
                        argument.annotation = None
                end = source.text.index(":", source.span(node.returns).end)
                signature = f"def {node.name}({ast.unparse(node.args)})"
                yield Span(source.span(node).start, end), signature
            elif isinstance(node, ast.AnnAssign) and not isinstance(parent, ast.ClassDef):
                end = source.span(node.annotation).end
                annotation = Span(source.span(node.target).end, end)
                yield annotation if node.value else source.block(node), ""


def decided(source: Source, case: Case) -> Iterator[Edit]:
    """Remove the tests of the case's type and size, and the branches that they rule out."""
    for node in ast.walk(source.tree):
        match node:
            case ast.IfExp(test, body, orelse) if (holds := outcome(test, case)) is not None:
                branch = source[source.span(body if holds else orelse)]
                yield source.span(node), f"({branch})" if "\n" in branch else branch
            case ast.BoolOp(ast.And(), [test, other]) if (holds := outcome(test, case)) is not None:
                yield (
                    source.span(node),
                    ast.unparse(ast.BoolOp(ast.And(), [other])) if holds else "False",
                )
            case ast.Call() if (holds := outcome(node, case)) is not None:
                yield source.span(node), str(holds)
            case ast.FunctionDef(body=block) | ast.For(body=block) if len(block) > 1:
                yield from decided_statements(source, block, case)


def decided_statements(source: Source, block: list[ast.stmt], case: Case) -> Iterator[Edit]:
    for node in block:
        if isinstance(node, ast.If) and not node.orelse:
            holds = outcome(node.test, case)
            if holds is False:
                yield source.block(node), ""
            elif holds:
                body = textwrap.dedent(source[source.block(node.body[0], node.body[-1])])
                last = block[-1] if isinstance(node.body[-1], ast.Return | ast.Raise) else node
                yield source.block(node, last), textwrap.indent(body, " " * node.col_offset)


def outcome(test: ast.expr, case: Case) -> bool | None:
    """The value of a test on the case alone, or of its negation; None for any other test."""
    match test:
        case ast.UnaryOp(ast.Not(), operand) if (holds := outcome(operand, case)) is not None:
            return not holds
        case ast.Call(ast.Name("isinstance"), [ast.Name("case"), ast.Name(name)]):
            return isinstance(case, CASE_CLASSES[name]) if name in CASE_CLASSES else None
        case ast.Call(ast.Name("is_folded"), [ast.Name("case")]):
            return is_folded(case)
        case ast.Call(ast.Name("is_repeated"), [ast.Name("case"), _]):
            return None if is_folded(case) else False
        case ast.Call(ast.Name("is_widened"), [ast.Name("case")]):
            return is_widened(case)
    return None
