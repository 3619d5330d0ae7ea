"""What the recipes require of one another's versions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from wheelgraph.index.solver import applies
from wheelgraph.manifest.model import Name, Recipe, Target
from wheelgraph.plan.interpreters import marker_environment

Keys = tuple[str, ...]
BUILD: Keys = ("build-requires",)
RUN: Keys = ("requires",)
SMOKE: Keys = ("smoke", "requires")
TESTS: Keys = ("smoke", "tests", "requires")


def requirement_lists(recipe: Recipe) -> dict[Keys, list[Requirement]]:
    """Each of the recipe's lists of requirements, by where it stands in packages.toml."""
    lists = {
        BUILD: recipe.build_requires,
        RUN: recipe.requires,
        SMOKE: recipe.smoke.requires or (),
        TESTS: recipe.smoke.tests.requires if recipe.smoke.tests else (),
    }
    return {keys: list(map(Requirement, texts)) for keys, texts in lists.items()}


def limits_on(
    name: str, target: Target, recipes: Mapping[Name, Recipe]
) -> Iterator[tuple[str, SpecifierSet]]:
    """Each recipe that limits the version of `name`, with its limit."""
    for recipe in recipes.values():
        environments = [marker_environment(target, p) for p in recipe.pythons or target.pythons]
        for requirements in requirement_lists(recipe).values():
            for requirement in requirements:
                limits = requirement.specifier and canonicalize_name(requirement.name) == name
                if limits and any(applies(requirement, markers) for markers in environments):
                    yield recipe.name, requirement.specifier
