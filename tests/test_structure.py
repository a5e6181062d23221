"""The source keeps to its rules on private members, on the direction of imports and on types."""

import ast
import collections
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
FOLDERS = "envs/mcps_envs", "adapters/mcps_adapters", "mcps_agents", "mcps_cli"
# Each file, under a path such as mcps_envs/env.py.
FILES = {
    path.relative_to((ROOT / folder).parent): path
    for folder in FOLDERS
    for path in sorted((ROOT / folder).rglob("*.py"))
}
# A package imports only those before it. All but the first two are in mcps_agents.
ORDER = [
    *("mcps_envs", "mcps_adapters", "gymnasium_ids", "jobs", "report", "specs", "models", "search"),
    *("agents", "play", "pages", "gtp", "players", "arena", "live", "learning", "rl", "checking"),
    *("__init__", "cli"),
]
# PettingZoo and Gymnasium ask every env to set these, so we define them without owning them.
NOT_OURS = {"_cumulative_rewards", "_agent_selector", "_np_random", "_np_random_seed"}


@pytest.fixture(scope="module")
def source():
    """The nodes of each file's syntax tree. As a global, they would slow other tests' forks."""
    return {name: list(ast.walk(ast.parse(path.read_bytes()))) for name, path in FILES.items()}


def is_private(name):
    """A name that also ends in an underscore, such as `_repr_html_`, belongs to a protocol."""
    return name.startswith("_") and not name.endswith("_") and name not in NOT_OURS


def defined(node):
    """The name that a node gives to a function, a class, a variable or an attribute of `self`."""
    match node:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name) | ast.Name(name, ast.Store()):
            return name
        case ast.Attribute(ast.Name("self"), name, ast.Store()):
            return name
    return None


def member(node):
    """The name of the member that a node uses, unless it is the object's own or inherited one."""
    match node:
        case ast.Attribute(ast.Name("self")):
            return None
        case ast.Attribute(attr=name):
            return name
        case ast.Call(ast.Name("getattr" | "hasattr" | "setattr"), [_, ast.Constant(name), *_]):
            return name
    return None


def imported(path, node):
    """Each thing of ours that a node imports, as the parts of its dotted name."""
    names = []
    if isinstance(node, ast.Import):
        names = [alias.name.split(".") for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        start = [*path.parts[: -node.level], *(node.module.split(".") if node.module else [])]
        names = [[*start, alias.name] for alias in node.names]
    return [parts for parts in names if parts[0].startswith("mcps_")]


def folder_of(parts):
    """The folder whose file defines what a dotted name stands for."""
    return next(each for each in Path(*parts).parents if each / "__init__.py" in FILES)


def package(parts):
    if parts[0] == "mcps_cli":  # the start of `cli`, which is apart only to keep `--help` quick
        return "cli"
    if parts[0] != "mcps_agents":
        return parts[0]
    inner = Path(*parts[:2])
    is_module = inner / "__init__.py" in FILES or inner.with_suffix(".py") in FILES
    return inner.stem if is_module and parts[1:] else "__init__"


def test_no_folder_uses_a_private_member_of_another(source):
    owners, found = collections.defaultdict(set), []
    for path, nodes in source.items():
        for name in filter(is_private, filter(None, map(defined, nodes))):
            owners[name].add(path.parent)
    for path, nodes in source.items():
        for node in nodes:
            name = member(node)
            if name in owners and path.parent not in owners[name]:
                found.append(f"{path}:{node.lineno} uses {name}")
            for parts in imported(path, node):
                if is_private(parts[-1]) and folder_of(parts) != path.parent:
                    found.append(f"{path}:{node.lineno} imports {'.'.join(parts)}")
    assert not found, "\n".join(found)


def test_imports_run_one_way(source):
    assert {package(path.parts) for path in FILES} == set(ORDER)
    found = [
        f"{path}:{node.lineno} imports {'.'.join(parts)}"
        for path, nodes in source.items()
        for node in nodes
        for parts in imported(path, node)
        if ORDER.index(package(parts)) > ORDER.index(package(path.parts))
    ]
    assert not found, "\n".join(found)


def test_under_a_tenth_of_the_parameters_are_bare_any(source):
    types = [
        ast.unparse(node.annotation)
        for nodes in source.values()
        for node in nodes
        if isinstance(node, ast.arg) and node.annotation
    ]
    share = sum(name in ("Any", "typing.Any") for name in types) / len(types)
    assert share < 0.1, f"{share:.1%} of the parameters are bare Any"
