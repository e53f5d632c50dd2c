"""Counts the lines and paths of Rust functions and of all that they call, from their syntax.

`bench/lines --engines` runs it, and docs/comparison.md has the rules. These examples are checked
at each start.

>>> def paths(body: str, others: str = "") -> int:
...     source = Source([f"impl T {{ fn f(&self) {{ {body} }} {others} }}".encode()], {})
...     return Walk(source).paths("T::f")
>>> paths("if a { x() } if b { y() } else { z() }")
4
>>> paths("if a && b { return; } if c { x() }")
5
>>> paths("while a { if b { break; } x()?; }")
4
>>> paths("match a { 1 if b => x(), 2 => y(), _ => z() }")
5
>>> paths("let Some(a) = b else { return }; a.for_each(|it| if it { x() });")
4
>>> paths("if F::IS_LEGACY && a { x() }")
1
>>> paths("if self.g() { x() }", "fn g(&self) -> bool { if a { return false; } true }")
2
>>> paths("self.g(|| if a { x() });", "fn g(&self, work: W) { work(); work(); }")
4
>>> calling = "fn g(a: A, work: W) { work(a) } fn h(&self) { if a { x() } }"
>>> paths("T::g(self, |it| it.h());", calling)
2
>>> paths("self.g();", "#[cold] fn g(&self) { if a { x() } }")
1
"""

import argparse
import doctest
import json
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import tree_sitter_rust
from tree_sitter import Language, Node, Parser

# Whether a value is one of `true`, `Some` and `Ok`, if the syntax tells.
Truth = bool | None
# How many paths end in each way: going "on", or by "return", "break" or "continue".
Paths = Counter[tuple[str, Truth]]

TRUTHS = {"true": True, "Some": True, "Ok": True, "false": False, "None": False, "Err": False}
# These are fixed when the ring is compiled. They serve other cards than the 82599.
TRUTHS |= {"F::IS_LEGACY": False, "F::NEEDS_CONTEXT": False}
KEEP_TRUTH = {"is_some", "is_ok", "ok"}
TAKE_CLOSURES_TRUTH = {"is_some_and", "is_ok_and", "and_then", "filter", "any"}
# On a value of unknown type, these are taken for the standard library's.
STANDARD = {"count", "first", "get", "is_empty", "iter", "len", "next", "push", "take"}
COMMENTS = ("line_comment", "block_comment")


def text(node: Node | None) -> str:
    return node.text.decode() if node and node.text else ""


def part(node: Node, name: str) -> Node:
    child = node.child_by_field_name(name)
    if child is None:
        sys.exit(f"error: {text(node)} has no {name}; update bench/paths.py")
    return child


def parts(node: Node) -> list[Node]:
    return [it for it in node.named_children if it.type not in (*COMMENTS, "attribute_item")]


def descendants(node: Node) -> Iterator[Node]:
    yield node
    for child in node.children:
        if child.type not in COMMENTS:
            yield from descendants(child)


def attributes(item: Node) -> str:
    before = item.prev_sibling
    is_attached = before and before.type in (*COMMENTS, "attribute_item")
    return attributes(before) + text(before) if before and is_attached else ""


@dataclass(frozen=True)
class Function:
    owner: str
    name: str
    file: int
    node: Node

    @property
    def parameters(self) -> list[Node]:
        return [it for it in parts(part(self.node, "parameters")) if it.type == "parameter"]

    @property
    def lines(self) -> int:
        tokens = (it for it in descendants(self.node) if not it.children)
        return len({token.start_point[0] for token in tokens})


class Source:
    """The functions and fields of some files. `stand_ins` names the type behind each trait."""

    def __init__(self, files: Iterable[bytes], stand_ins: dict[str, str]) -> None:
        self.stand_ins = stand_ins
        self.functions: list[Function] = []
        self.fields: dict[tuple[str, str], str] = {}
        parser = Parser(Language(tree_sitter_rust.language()))
        for number, file in enumerate(files):
            root = parser.parse(file).root_node
            if root.has_error:
                sys.exit(f"error: cannot parse the file that starts {file[:60]!r}")
            self._add(parts(root), "", number)

    def _add(self, items: list[Node], owner: str, file: int) -> None:
        for item in items:
            name, body = item.child_by_field_name("name"), item.child_by_field_name("body")
            if body is None or 'cfg(target_arch = "aarch64")' in attributes(item):
                continue
            if item.type == "function_item":
                self.functions.append(Function(owner, text(name), file, item))
            elif item.type in ("impl_item", "trait_item"):
                self._add(parts(body), self.type_name(name or part(item, "type")), file)
            elif item.type == "struct_item":
                for position, member in enumerate(parts(body)):
                    is_named = member.type == "field_declaration"
                    label = text(part(member, "name")) if is_named else str(position)
                    kind = part(member, "type") if is_named else member
                    self.fields[text(name), label] = self.type_name(kind)

    def type_name(self, node: Node) -> str:
        """Looks through references and boxes. A list of `T` is `[T`."""
        if node.type == "array_type":
            return "[" + self.type_name(part(node, "element"))
        if node.type in ("reference_type", "abstract_type", "dynamic_type"):
            return self.type_name(parts(node)[-1])
        if node.type == "generic_type":
            outer, inner = part(node, "type"), parts(part(node, "type_arguments"))[0]
            prefix = {"Arc": "", "Box": "", "Vec": "["}.get(text(outer))
            return self.type_name(outer) if prefix is None else prefix + self.type_name(inner)
        return self.stand_ins.get(text(node), text(node))

    def find(self, owner: str | None, name: str, arguments: int, file: int) -> Function | None:
        """With no `owner` to go by, a method of the caller's file is preferred."""
        found = [it for it in self.functions if (it.name, len(it.parameters)) == (name, arguments)]
        if owner is not None:
            return next((it for it in found if it.owner == owner), None)
        found = [it for it in found if it.owner and name not in STANDARD]
        found = [it for it in found if it.file == file] or found
        if len(found) > 1:
            owners = " or ".join(it.owner for it in found)
            sys.exit(f"error: a call of `{name}` may be to {owners}; give its receiver a type")
        return found[0] if found else None


@dataclass(frozen=True)
class Scope:
    function: Function
    types: dict[str, str]
    closures: dict[str, "tuple[Node, Scope]"] = field(default_factory=dict)


def one(truth: Truth = None, ending: str = "on") -> Paths:
    return Counter({(ending, truth): 1})


def then(paths: Paths, rest: Callable[[Truth], Paths]) -> Paths:
    """Continues each path that goes on with each of `rest`."""
    joined: Paths = Counter()
    for (ending, truth), count in paths.items():
        for end, more in (rest(truth) if ending == "on" else one(truth, ending)).items():
            joined[end] += count * more
    return joined


def branch(condition: Paths, yes: Callable[[], Paths], no: Callable[[], Paths]) -> Paths:
    return then(condition, lambda truth: yes() + no() if truth is None else (no, yes)[truth]())


def caught(paths: Paths, *endings: str) -> Paths:
    """Lets the paths with these endings go on."""
    return sum(
        (Counter({("on" if end in endings else end, it): n}) for (end, it), n in paths.items()),
        Counter(),
    )


class Walk:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.reached: set[Function] = set()

    def paths(self, start: str) -> int:
        for function in self.source.functions:
            if f"{function.owner}::{function.name}" == start:
                return self.enter(function, {}).total()
        sys.exit(f"error: the function {start} is gone; update bench/lines")

    def enter(self, function: Function, closures: dict[str, tuple[Node, Scope]]) -> Paths:
        if "#[cold]" in attributes(function.node):
            return one()
        self.reached.add(function)
        types = {"self": function.owner, "Self": function.owner}
        for it in function.parameters:
            types[text(part(it, "pattern"))] = self.source.type_name(part(it, "type"))
        scope = Scope(function, types, closures)
        return caught(self.of(part(function.node, "body"), scope), "return")

    def closure(self, node: Node, scope: Scope, types: Iterable[str | None] = ()) -> Paths:
        names = map(text, parts(part(node, "parameters")))
        pairs = zip(names, types, strict=False)
        # A type of one letter is a parameter of the function that calls the closure.
        known = {name: kind for name, kind in pairs if kind and len(kind) > 1}
        inner = replace(scope, types=scope.types | known)
        return caught(self.of(part(node, "body"), inner), "return")

    def type_of(self, node: Node, scope: Scope) -> str | None:
        if node.type == "field_expression":
            owner = self.type_of(part(node, "value"), scope) or ""
            return self.source.fields.get((owner, text(part(node, "field"))))
        if node.type == "index_expression":
            whole = self.type_of(parts(node)[0], scope) or ""
            return whole[1:] if whole.startswith("[") else None
        if node.type in ("reference_expression", "unary_expression"):
            return self.type_of(parts(node)[-1], scope)
        if text(node)[:1].isupper() and text(node).isalnum() and text(node) != "Self":
            return self.source.type_name(node)
        return scope.types.get(text(node))

    def in_turn(self, nodes: Iterable[Node], scope: Scope) -> Paths:
        paths = one()
        for node in nodes:
            step = self.of(node, scope)
            paths = then(paths, lambda _, step=step: step)  # type: ignore[misc]
        return paths

    def of(self, node: Node, scope: Scope) -> Paths:
        def child(name: str) -> Paths:
            found = node.child_by_field_name(name)
            return self.of(found, scope) if found else one()

        def inside() -> Paths:
            return self.in_turn(parts(node), scope)

        operator = text(node.child_by_field_name("operator"))
        match node.type:
            case "identifier" | "scoped_identifier" | "boolean_literal":
                return one(TRUTHS.get(text(node)))
            case "block" | "unsafe_block" | "else_clause" | "parenthesized_expression":
                return inside()
            case "expression_statement" if not text(node).endswith(";"):
                return inside()
            case "if_expression":
                yes, no = (lambda: child("consequence")), (lambda: child("alternative"))
                return branch(child("condition"), yes, no)
            case "binary_expression" if operator == "&&":
                return branch(child("left"), lambda: child("right"), lambda: one(False))
            case "binary_expression" if operator == "||":
                return branch(child("left"), lambda: one(True), lambda: child("right"))
            case "unary_expression" if text(node).startswith("!"):
                return then(inside(), lambda truth: one(None if truth is None else not truth))
            case "let_chain":
                return self.all_hold(parts(node), scope)
            case "let_condition":
                return self.matches(node, scope)
            case "let_declaration" if node.child_by_field_name("alternative"):
                return branch(self.matches(node, scope), one, lambda: child("alternative"))
            case "let_declaration":
                value = child("value")
                self.declare(node, scope)
                return then(value, lambda _: one())
            case "try_expression":
                return branch(inside(), one, lambda: one(False, "return"))
            case "match_expression":
                return then(child("value"), lambda _: self.arms(parts(part(node, "body")), scope))
            case "while_expression" | "for_expression" | "loop_expression":
                if node.type == "for_expression":
                    self.declare(node, scope)
                turn = then(caught(child("body"), "break", "continue"), lambda _: one())
                if node.type == "loop_expression":
                    return turn
                if node.type == "for_expression":
                    return then(child("value"), lambda _: one() + turn)
                return branch(child("condition"), lambda: turn, one)
            case "return_expression" | "break_expression" | "continue_expression":
                ending = node.type.removesuffix("_expression")
                return then(inside(), lambda truth: one(truth, ending))
            case "call_expression":
                return self.call(node, scope)
            case "closure_expression" | "macro_invocation":
                return one()
        return then(inside(), lambda _: one())

    def declare(self, node: Node, scope: Scope) -> None:
        """Notes the type of a new variable, or forgets that of the one which it hides."""
        value = node.child_by_field_name("value")
        kind = self.type_of(value, scope) if value else None
        if kind and node.type == "for_expression":
            kind = kind[1:] if kind.startswith("[") else None
        pattern = part(node, "pattern")
        for name in descendants(pattern):
            scope.types.pop(text(name), None)
        if kind and pattern.type == "identifier":
            scope.types[text(pattern)] = kind

    def matches(self, node: Node, scope: Scope) -> Paths:
        wanted = TRUTHS.get(text(part(node, "pattern")).partition("(")[0])
        value = self.of(part(node, "value"), scope)
        return then(value, lambda truth: one(None if None in (truth, wanted) else truth == wanted))

    def all_hold(self, conditions: list[Node], scope: Scope) -> Paths:
        first, rest = self.of(conditions[0], scope), conditions[1:]
        if not rest:
            return first
        return branch(first, lambda: self.all_hold(rest, scope), lambda: one(False))

    def arms(self, arms: list[Node], scope: Scope) -> Paths:
        guard = part(arms[0], "pattern").child_by_field_name("condition")
        taken = self.of(part(arms[0], "value"), scope)
        if len(arms) == 1:
            return taken
        later = self.arms(arms[1:], scope)
        if guard:
            taken = branch(self.of(guard, scope), lambda: taken, lambda: later)
        return taken if text(part(arms[0], "pattern")).startswith("_") else taken + later

    def call(self, node: Node, scope: Scope) -> Paths:
        target, arguments = part(node, "function"), parts(part(node, "arguments"))
        if target.type == "generic_function":
            target = part(target, "function")
        name, receiver = text(target), one()
        owner: str | None = ""
        if target.type == "field_expression":
            name, owner = text(part(target, "field")), self.type_of(part(target, "value"), scope)
            receiver = self.of(part(target, "value"), scope)
        elif target.type == "scoped_identifier":
            name, owner = (
                text(part(target, "name")),
                self.type_of(part(target, "path"), scope) or "",
            )
        before = self.in_turn(arguments, scope)
        callee = self.source.find(owner, name, len(arguments), scope.function.file)

        def called(truth: Truth) -> Paths:
            if callee:
                return self.enter(callee, self.bind(callee, arguments, scope))
            if text(target) in scope.closures:
                types = (self.type_of(it, scope) for it in arguments)
                return self.closure(*scope.closures[name], types)
            return self.standard_call(name, truth, arguments, scope)

        return then(receiver, lambda truth: then(before, lambda _: called(truth)))

    def bind(
        self, callee: Function, arguments: list[Node], scope: Scope
    ) -> dict[str, tuple[Node, Scope]]:
        """The closures among the arguments, by the callee's names for them."""
        names = (text(part(it, "pattern")) for it in callee.parameters)
        pairs = zip(names, arguments, strict=True)
        return {name: (it, scope) for name, it in pairs if it.type == "closure_expression"}

    def standard_call(self, name: str, truth: Truth, arguments: list[Node], scope: Scope) -> Paths:
        """The standard library has one path, but may or may not call what it is given."""
        last = arguments[-1] if arguments else None
        if last and last.type == "closure_expression":
            work = self.closure(last, scope)
        elif last and (passed := self.source.find("", text(last), 1, scope.function.file)):
            work = self.enter(passed, {})
        else:
            return one(truth if name in KEEP_TRUTH else TRUTHS.get(name))
        if name in TAKE_CLOSURES_TRUTH:
            return branch(one(truth), lambda: work, lambda: one(False))
        if name == "map":
            return branch(one(truth), lambda: then(work, lambda _: one(True)), lambda: one(False))
        return branch(one(truth), lambda: then(work, lambda _: one()), one)


def main() -> None:
    parser = argparse.ArgumentParser(description="Counts the lines and paths of Rust functions.")
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--start", action="append", required=True, metavar="TYPE::FUNCTION")
    parser.add_argument("--stand-in", action="append", default=[], metavar="TRAIT=TYPE")
    options = parser.parse_args()
    if doctest.testmod().failed:
        sys.exit("error: the examples in bench/paths.py are counted wrongly")
    stand_ins = dict(pair.split("=") for pair in options.stand_in)
    walk = Walk(Source((path.read_bytes() for path in options.files), stand_ins))
    paths = 1
    for start in options.start:
        paths *= walk.paths(start)
    names = sorted(f"{it.owner}::{it.name}".removeprefix("::") for it in walk.reached)
    lines = sum(function.lines for function in walk.reached)
    print(json.dumps({"lines": lines, "paths": paths, "functions": names}))


if __name__ == "__main__":
    main()
