"""The graph of packages: which requirements are edges, and which interpreters each leaves."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Literal, NamedTuple, TypeVar

import networkx as nx

from wheelgraph.manifest.faults import Fault, quoted
from wheelgraph.manifest.model import Name, Recipe, Target
from wheelgraph.manifest.texts import parse_requirement
from wheelgraph.plan.interpreters import marker_environment, oldest_first

EdgeKind = Literal["build-requires", "requires", "smoke.requires", "smoke.tests.requires"]
Vertex = TypeVar("Vertex", bound=Hashable)


class Edge(NamedTuple):
    """`package` lists `dependency` under `kind`, and the marker holds for `pythons`."""

    package: Name
    kind: EdgeKind
    dependency: Name
    pythons: frozenset[str]


def reach(
    starts: Iterable[Vertex], step: Callable[[Vertex], Iterable[Vertex]]
) -> dict[Vertex, Vertex | None]:
    """Search breadth first from all starts at once; map each vertex to the one that led to it."""
    came_from: dict[Vertex, Vertex | None] = dict.fromkeys(starts)
    queue = deque(came_from)
    while queue:
        vertex = queue.popleft()
        for following in step(vertex):
            if following not in came_from:
                came_from[following] = vertex
                queue.append(following)
    return came_from


def trail(came_from: Mapping[Vertex, Vertex | None], end: Vertex) -> list[Vertex]:
    """The way back from `end` to the start that `reach` found it from."""
    way = [end]
    while (previous := came_from[way[-1]]) is not None:
        way.append(previous)
    return way


def find_cycles(graph: nx.DiGraph[Vertex]) -> dict[Vertex, frozenset[Vertex]]:
    """Map each vertex that leads back to itself to all the vertices on its cycles."""
    groups = [frozenset([vertex]) for vertex in nx.nodes_with_selfloops(graph)]
    groups += [frozenset(g) for g in nx.strongly_connected_components(graph) if len(g) > 1]
    return {vertex: group for group in groups for vertex in group}


class PackageGraph:
    def __init__(self, target: Target, recipes: Mapping[Name, Recipe]) -> None:
        self.target = target
        self.recipes = recipes
        chosen = (recipe.build_python for recipe in recipes.values() if recipe.build_python)
        self._all_pythons = frozenset([*target.pythons, *chosen])
        self._marker_pythons: dict[str, frozenset[str]] = {}
        self._satisfied: set[str] = set()
        self.edges = {name: self._edges_of(recipe) for name, recipe in recipes.items()}
        self.dependents: dict[Name, list[Edge]] = defaultdict(list)
        for edges in self.edges.values():
            for edge in edges:
                self.dependents[edge.dependency].append(edge)
        self._ruled_out = {tag: self._rule_out(tag) for tag in oldest_first(target.pythons)}
        self.pythons = {name: self._pythons_of(name) for name in recipes}

    def digraph(self) -> nx.DiGraph[Name]:
        """An arrow from each package to each that it needs, for any step and interpreter."""
        graph: nx.DiGraph[Name] = nx.DiGraph()
        graph.add_nodes_from(self.recipes)
        graph.add_edges_from(
            (edge.package, edge.dependency) for edges in self.edges.values() for edge in edges
        )
        return graph

    @cached_property
    def cycles(self) -> dict[Name, frozenset[Name]]:
        return find_cycles(self.digraph())

    def applies(self, requirement: str) -> frozenset[str]:
        """The interpreters for which a requirement's marker holds on the target."""
        if ";" not in requirement:
            return self._all_pythons
        if requirement not in self._marker_pythons:
            marker = parse_requirement(requirement).marker
            self._marker_pythons[requirement] = frozenset(
                python
                for python in self._all_pythons
                if marker is None or marker.evaluate(marker_environment(self.target, python))
            )
        return self._marker_pythons[requirement]

    def exclusion(self, package: Name, python: str) -> list[Name]:
        """The chain from a package to the one whose `pythons` omits one of the target's."""
        return trail(self._ruled_out[python], package)

    def why_not(self, package: Name, python: str) -> str:
        """One sentence on why a package lacks an interpreter."""
        if python not in self._ruled_out:
            listed = ", ".join(self._ruled_out)
            return f"target {self.target.name} has only {listed}"
        chain = self.exclusion(package, python)
        listed = ", ".join(oldest_first(self.recipes[chain[-1]].pythons or ())) or "empty"
        if len(chain) == 1:
            return f"the pythons of {package} are {listed}"
        return f"it needs {chain[-1]} ({arrows(chain)}), whose pythons are {listed}"

    def _edges_of(self, recipe: Recipe) -> tuple[Edge, ...]:
        found: dict[tuple[Name, EdgeKind], frozenset[str]] = {}
        for kind, text in _requirements(recipe):
            try:
                pythons = self._edge_pythons(recipe, kind, text)
            except Fault as fault:
                raise fault.under("package", recipe.name, *kind.split(".")) from None
            dependency = Name(parse_requirement(text).name)
            # A package may name itself for an extra, which at run time asks for nothing new.
            if pythons and (dependency != recipe.name or kind == "build-requires"):
                known = found.get((dependency, kind))
                found[dependency, kind] = known | pythons if known else pythons
        return tuple(
            Edge(recipe.name, kind, name, found[name, kind]) for name, kind in sorted(found)
        )

    def _edge_pythons(self, recipe: Recipe, kind: EdgeKind, text: str) -> frozenset[str]:
        try:
            pythons = self.applies(text)
        except (ValueError, KeyError):
            raise Fault(
                f"the marker of {quoted(text)} cannot be evaluated for target {self.target.name}",
                'compare a variable with a value of its kind, as in python_version < "3.14"',
            ) from None
        dependency = self.recipes.get(Name(parse_requirement(text).name))
        if recipe.pythons is not None:
            pythons &= {*recipe.pythons, recipe.build_python}
        if dependency is None or not pythons:
            return frozenset()
        if dependency.tool and kind != "build-requires":
            raise Fault(
                f"{dependency.name} is a tool, which has no wheel to install",
                "move it to build-requires",
            )
        if text not in self._satisfied:
            _check_version(text, dependency)
            self._satisfied.add(text)
        return pythons

    def _rule_out(self, python: str) -> dict[Name, Name | None]:
        def dependents(name: Name) -> list[Name]:
            if self.recipes[name].tool:
                return []
            return [edge.package for edge in self.dependents[name] if python in edge.pythons]

        omitting = (
            name
            for name, recipe in self.recipes.items()
            if recipe.pythons is not None and python not in recipe.pythons
        )
        return reach(omitting, dependents)

    def _pythons_of(self, name: Name) -> tuple[str, ...]:
        pythons = tuple(tag for tag, out in self._ruled_out.items() if name not in out)
        if not pythons:
            reasons = "; ".join(f"{tag}: {self.why_not(name, tag)}" for tag in self._ruled_out)
            raise Fault(
                f"has no interpreter left on target {self.target.name} ({reasons})",
                f"widen those pythons, or set enabled = false for target {self.target.name}",
                *("package", name, "pythons"),
            )
        return pythons


def arrows(chain: Sequence[str]) -> str:
    """`a -> b -> c`, with the middle of a very long chain left out."""
    if len(chain) > 24:
        chain = [*chain[:10], f"({len(chain) - 20} more)", *chain[-10:]]
    return " -> ".join(chain)


def _requirements(recipe: Recipe) -> Iterator[tuple[EdgeKind, str]]:
    for text in recipe.build_requires:
        yield "build-requires", text
    for text in recipe.requires:
        yield "requires", text
    if recipe.tool:
        return
    for text in recipe.smoke.requires or ():
        yield "smoke.requires", text
    for text in recipe.smoke.tests.requires if recipe.smoke.tests else ():
        yield "smoke.tests.requires", text


def _check_version(text: str, dependency: Recipe) -> None:
    requirement = parse_requirement(text)
    if requirement.url:
        raise Fault(
            f"{quoted(text)} takes {dependency.name} from a URL, but this file declares it",
            f'write "{dependency.name}", and put the URL in its source',
        )
    specifier = requirement.specifier
    if specifier and not specifier.contains(dependency.version, prereleases=True):
        raise Fault(
            f"{quoted(text)} is not satisfied by {dependency.name} {dependency.version}",
            f"change the requirement, or the version in [package.{dependency.name}]",
        )
