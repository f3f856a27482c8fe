"""Which part of the package may import which."""

import ast
from graphlib import TopologicalSorter

from equipoise.study.environment import PACKAGE

STEPS = {"simulate", "prepare", "propensity", "adjust", "balance", "estimate"}
# A part imports only from earlier layers. The steps share a layer, so none imports another.
LAYERS = [
    {"errors", "terminal"},
    {"numerics"},
    {"learners", "scales", "treatments"},
    {"spec"},
    {"core"},
    {"tables", "encode", "study"},
    {"inference"},
    {"outcomes"},
    {"migrations"},
    {*STEPS, "report", "record"},
    {"analysis"},
    {"pipeline", "montecarlo"},
    {"review"},
    {"cli", "__init__"},
    {"__main__"},
]
LEVEL = {part: level for level, parts in enumerate(LAYERS) for part in parts}


def imports():
    """For each module, the modules of the package that it imports, inside functions too."""
    found = {}
    for path in PACKAGE.rglob("*.py"):
        names = set()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import"
                inside = {f"{node.module}.{alias.name}" for alias in node.names}
                names |= inside if node.module == "equipoise" else {node.module}
            elif isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
        own = {name.removeprefix("equipoise.") for name in names if name.startswith("equipoise.")}
        found[".".join(path.relative_to(PACKAGE).with_suffix("").parts)] = own
    return found


def between_parts():
    pairs = {(module, name) for module, names in imports().items() for name in names}
    parts = {tuple(name.split(".")[0] for name in pair) for pair in pairs}
    return {(user, used) for user, used in parts if user != used}


def test_a_part_imports_only_from_earlier_layers():
    assert {module.split(".")[0] for module in imports()} == set(LEVEL)
    assert [(user, used) for user, used in between_parts() if LEVEL[used] >= LEVEL[user]] == []


def test_only_its_stage_and_the_monte_carlo_study_import_simulate():
    assert {user for user, used in between_parts() if used == "simulate"} == {"chain", "montecarlo"}


def test_no_modules_import_each_other_in_a_ring():
    assert list(TopologicalSorter(imports()).static_order())
