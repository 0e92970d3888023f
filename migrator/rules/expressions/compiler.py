"""The expression language: Python's parser, a whitelist, and closures. Nothing reaches `eval`."""

import ast
import operator
import warnings
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any

from migrator.errors import InputError
from migrator.rules.expressions import arithmetic, comparisons
from migrator.rules.expressions.expression import Expression, combine, meaning_of
from migrator.rules.expressions.facts import Undecided
from migrator.rules.expressions.vocabulary import (
    ANY,
    CONDITION,
    CONSTANTS,
    FUNCTIONS,
    NAMES,
    NUMBER,
    OF_A_NUMBER,
    OF_A_TUPLE,
    TEXT,
    Domain,
    Evaluate,
    Kind,
    config_field,
)
from migrator.support.limits import EXPRESSION_CHARACTERS, EXPRESSION_LEVELS
from migrator.support.words import nearest, suggestion

Lets = Mapping[str, Expression]

_ARITHMETIC: dict[type[ast.operator], tuple[str, Callable[[Any, Any], Any]]] = {
    ast.Add: ("+", operator.add),
    ast.Sub: ("-", operator.sub),
    ast.Mult: ("*", operator.mul),
    ast.FloorDiv: ("//", operator.floordiv),
    ast.Mod: ("%", operator.mod),
    ast.Pow: ("**", arithmetic.power),
    ast.LShift: ("<<", arithmetic.shift),
}
_ALLOWED = (
    "Use literals, tuples, indexing, and or not, comparisons, in, + - * // % ** <<, "
    "and `a if c else b`."
)


def compile_expression(source: str, lets: Lets, expected: Kind | None = None) -> Expression:
    if len(source) > EXPRESSION_CHARACTERS:
        problem = f"longer than {EXPRESSION_CHARACTERS:,} characters"
        raise InputError(problem, "Name its parts under [op.let].")
    term = _compile(_parse(source), lets, 1)
    kind = term.domain.kind
    may_be_the_number = expected is Kind.NUMBER and kind is Kind.ANY
    if expected and kind is not expected and not may_be_the_number:
        raise InputError(f"it must be {expected.value}, not {kind.value}", "Correct it.")
    return term


def _parse(source: str) -> ast.expr:
    if not source.strip():
        raise InputError("it is empty", "Write an expression, or leave the key out.")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            # Brackets let it span lines. Trying both kinds refuses text that closes one early.
            ast.parse(f"[{source}\n]", mode="eval")
            return ast.parse(f"({source}\n)", mode="eval").body
    except (RecursionError, MemoryError):
        raise _too_deep() from None
    except (SyntaxError, ValueError) as error:
        if "too many nested" in str(error):
            raise _too_deep() from None
        raise InputError(f"{source.strip()[:120]!r} is not a valid expression", _ALLOWED) from None


def _too_deep() -> InputError:
    return InputError(f"nested more than {EXPRESSION_LEVELS} levels deep", "Simplify it.")


def _compile(node: ast.expr, lets: Lets, level: int) -> Expression:
    """Turns a syntax tree into an Expression, and refuses whatever is not on the whitelist."""
    if level > EXPRESSION_LEVELS:
        raise _too_deep()

    def inner(*children: ast.expr) -> list[Expression]:
        return [_compile(child, lets, level + 1) for child in children]

    term = _build(node, lets, inner)
    if term.levels > EXPRESSION_LEVELS:
        raise _too_deep()
    return term


def _build(node: ast.expr, lets: Lets, inner: Callable[..., list[Expression]]) -> Expression:
    match node:
        case ast.Constant(value=bool() | int() | float() | str() as value):
            return _literal(value)
        case ast.Name(id=name):
            return _name(name, lets)
        case ast.Tuple(elts=items) | ast.List(elts=items):
            return _tuple(inner(*items))
        case ast.Subscript(value=whole, slice=index):
            return _item(*inner(whole, index))
        case ast.BoolOp(op=op, values=values):
            return _logic(isinstance(op, ast.Or), inner(*values))
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return _negation(*inner(operand))
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return _calculation("neg", operator.neg, inner(operand))
        case ast.UnaryOp(op=ast.UAdd(), operand=operand):
            return _calculation("pos", operator.pos, inner(operand))
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _ARITHMETIC:
            return _calculation(*_ARITHMETIC[type(op)], inner(left, right))
        case ast.IfExp(test=test, body=body, orelse=orelse):
            return _choice(*inner(test, body, orelse))
        case ast.Compare(left=left, ops=ops, comparators=rest) if _are_allowed(ops):
            return _chain(ops, inner(left, *rest))
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
            return _call(name, lambda: inner(*arguments))
    raise InputError(f"{_shown(node)} is not allowed", _ALLOWED)


def _name(name: str, lets: Lets) -> Expression:
    if name in lets:
        return lets[name]
    if name in CONSTANTS:
        return _literal(CONSTANTS[name])
    if name not in NAMES:
        match = nearest(name, [*NAMES, *CONSTANTS, *lets])
        hint = f"Did you mean {match!r}?" if match else f"If it is text, quote it: '{name}'."
        raise InputError(f"unknown name {name!r}", hint)
    domain, evaluate, needs_entry = NAMES[name]
    meaning = meaning_of("name", name)
    return Expression(domain, evaluate, meaning, frozenset([name]), needs_entry, bare_name=name)


def _shown(node: ast.expr) -> str:
    try:
        return repr(ast.unparse(node)[:80])
    except (RecursionError, ValueError):
        return "this syntax"


def _literal(value: bool | int | float | str) -> Expression:
    if isinstance(value, str):
        return Expression(TEXT, lambda facts: value, meaning_of("text", value))
    try:
        arithmetic.bounded(value)
    except OverflowError as error:
        raise InputError(str(error), "Use a smaller one.") from error
    domain = CONDITION if isinstance(value, bool) else NUMBER
    return Expression(domain, lambda facts: value, meaning_of("literal", repr(value)))


def _tuple(items: list[Expression]) -> Expression:
    item = _common_domain(items) if items else ANY
    if item.item and item.item.kind is Kind.TUPLE:
        raise InputError("tuples nest at most two deep", "Flatten them.")
    parts = [term.evaluate for term in items]
    domain = Domain(Kind.TUPLE, item=item, lengths=(len(items),))
    return combine("tuple", domain, lambda facts: tuple(part(facts) for part in parts), items)


def _common_domain(terms: list[Expression]) -> Domain:
    kinds = {term.domain.kind for term in terms}
    if Kind.TUPLE not in kinds:
        return Domain(kinds.pop()) if len(kinds) == 1 else ANY
    inner = {term.domain.item.kind if term.domain.item else None for term in terms}
    if len(kinds) > 1 or (Kind.TUPLE in inner and len(terms) > 1):
        raise InputError("tuples of different depths are mixed", "Use one kind of value.")
    if len(terms) == 1:
        return terms[0].domain
    return Domain(Kind.TUPLE, item=NUMBER if inner == {Kind.NUMBER} else ANY)


def _item(whole: Expression, index: Expression) -> Expression:
    domain = whole.domain
    if not domain.item:
        problem = f"only a tuple can be indexed, not {domain.kind.value}"
        raise InputError(problem, "Correct it.")
    evaluate = _checked(operator.getitem, whole.evaluate, _numeric(index))
    if index.is_constant and domain.lengths:
        longest = max(domain.lengths)
        if index.value not in range(-longest, longest):
            raise InputError(f"index {index.value} is out of range", "Indices start at 0.")
    return combine("item", domain.item, evaluate, [whole, index])


def _logic(is_or: bool, operands: list[Expression]) -> Expression:
    for operand in operands:
        if operand.is_constant and operand.domain.kind is not Kind.CONDITION:
            problem = f"{operand.value!r} is not a condition"
            raise InputError(problem, "To allow several values, write x in (a, b).")
    evaluate = arithmetic.decided_by(is_or, [operand.evaluate for operand in operands])
    spans = [operand.least_span for operand in operands]
    if is_or:
        term = combine("or", CONDITION, evaluate, operands)._replace(least_span=min(spans))
    else:
        term = combine("and", CONDITION, evaluate, operands)._replace(least_span=max(spans))
    return term._replace(guard=_guard(is_or, operands))


def _guard(is_or: bool, operands: list[Expression]) -> Evaluate | None:
    """What the operands ask of the key alone. In an `or`, every one has to ask something."""
    tests = [operand.key_test for operand in operands if operand.key_test]
    if not tests or (is_or and len(tests) < len(operands)):
        return None
    if len(tests) == 1:
        return tests[0]
    return arithmetic.decided_by(is_or, tests)


def _negation(operand: Expression) -> Expression:
    holds = operand.evaluate
    return combine("not", CONDITION, lambda facts: not holds(facts), [operand])


def _chain(operators: list[ast.cmpop], operands: list[Expression]) -> Expression:
    # The middle of `a < b < c` is read twice.
    operands[1:-1] = [operand.memoised() for operand in operands[1:-1]]
    links = []
    for op, (left, right) in zip(operators, pairwise(operands), strict=True):
        links.append(comparisons.compare(comparisons.SYMBOLS[type(op)], left, right))
    if len(links) == 1:
        return links[0]
    return _logic(False, links)


def _are_allowed(operators: list[ast.cmpop]) -> bool:
    return all(type(op) in comparisons.SYMBOLS for op in operators)


def _choice(test: Expression, body: Expression, orelse: Expression) -> Expression:
    def evaluate(facts: Any) -> Any:
        if test.evaluate(facts):
            return body.evaluate(facts)
        return orelse.evaluate(facts)

    return combine("if", _common_domain([body, orelse]), evaluate, [test, body, orelse])


def _calculation(
    label: str, function: Callable[..., Any], operands: list[Expression]
) -> Expression:
    def bounded(*values: Any) -> Any:
        return arithmetic.bounded(function(*values))

    return combine(label, NUMBER, _checked(bounded, *map(_numeric, operands)), operands)


def _call(name: str, compile_arguments: Callable[[], list[Expression]]) -> Expression:
    if name not in FUNCTIONS:
        raise InputError(f"unknown function {name!r}", suggestion(name, FUNCTIONS))
    arguments = compile_arguments()
    if name in OF_A_TUPLE:
        return _reduction(name, arguments)
    if len(arguments) != 1:
        raise InputError(f"{name} takes one number", "Correct the call.")
    if name in OF_A_NUMBER:
        return _calculation(name, OF_A_NUMBER[name], arguments)
    position = _numeric(arguments[0])
    term = combine(name, ANY, lambda facts: config_field(facts, position(facts)), arguments)
    return term._replace(names=term.names | {"config"}, needs_entry=True)


def _reduction(name: str, arguments: list[Expression]) -> Expression:
    values = arguments[0] if len(arguments) == 1 else _tuple(arguments)
    item = values.domain.item
    if not arguments or not item or item.kind not in (Kind.NUMBER, Kind.ANY):
        problem = f"{name} takes a tuple of numbers, or several numbers"
        raise InputError(problem, "Correct the call.")

    def reduced(items: tuple[Any, ...]) -> Any:
        return OF_A_TUPLE[name](list(map(arithmetic.number, items)))

    return combine(name, NUMBER, _checked(reduced, values.evaluate), [values])


def _numeric(term: Expression) -> Evaluate:
    kind = term.domain.kind
    if kind in (Kind.TEXT, Kind.TUPLE):
        problem = f"a number is needed, not {kind.value}"
        raise InputError(problem, "Arithmetic works on numbers only.")
    if kind is Kind.ANY:
        return lambda facts: arithmetic.number(term.evaluate(facts))
    return term.evaluate


def _checked(function: Callable[..., Any], *operands: Evaluate) -> Evaluate:
    def evaluate(facts: Any) -> Any:
        values = [operand(facts) for operand in operands]
        try:
            return function(*values)
        except ZeroDivisionError:
            raise Undecided("division by zero") from None
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise Undecided(str(error)) from None

    return evaluate
