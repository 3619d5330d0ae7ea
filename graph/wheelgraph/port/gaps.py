"""What a set of requirements lacks on a target."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from wheelgraph.errors import InputError
from wheelgraph.index.releases import installable
from wheelgraph.index.solver import Candidate, Solution
from wheelgraph.manifest.model import Name, Recipe, Target
from wheelgraph.port.catalogue import Catalogue, Interpreter
from wheelgraph.port.infer import infer_abi
from wheelgraph.port.limits import limits_on
from wheelgraph.port.survey import Offer, Status, Survey


@dataclass(frozen=True)
class Row:
    """One package, for the interpreters on which it stands alike."""

    name: str
    version: str | None
    status: Status
    pythons: tuple[str, ...]
    index: str | None
    required_by: tuple[str, ...]
    note: str


@dataclass(frozen=True)
class Needless:
    """A recipe for which the index now has wheels, of its own version or a later one."""

    name: str
    version: str
    upstream: str
    index: str


@dataclass(frozen=True)
class Gaps:
    target: str
    packages: list[Row]
    needless: list[Needless]
    unsolved: dict[str, str]  # by interpreter, why the requirements cannot be met there


def find_gaps(
    wanted: Sequence[Requirement],
    target: Target,
    recipes: Mapping[Name, Recipe],
    catalogue: Catalogue,
) -> Gaps:
    rows: dict[Row, list[tuple[str, list[str]]]] = {}
    unsolved: dict[str, InputError] = {}
    for on in catalogue.interpreters(target):
        survey = Survey(catalogue, on, recipes, for_building=False)
        try:
            solution = survey.solve(wanted)
        except InputError as error:
            unsolved[on.python] = error
            continue
        for name, candidate in solution.chosen.items():
            askers = [who for who, _ in solution.asked[name] if who]
            rows.setdefault(_row(candidate, solution, survey), []).append((on.python, askers))
    if len(unsolved) == len(target.pythons):
        raise unsolved[target.pythons[-1]]
    merged = [
        replace(
            row,
            pythons=tuple(python for python, _ in uses),
            required_by=tuple(sorted({who for _, askers in uses for who in askers})),
        )
        for row, uses in rows.items()
    ]
    needless = (_needless(recipe, target, recipes, catalogue) for recipe in recipes.values())
    return Gaps(
        target.name,
        sorted(merged, key=lambda row: (row.name, row.pythons)),
        [found for found in needless if found],
        {python: error.problem for python, error in unsolved.items()},
    )


def _row(candidate: Candidate[Offer], solution: Solution[Offer], survey: Survey) -> Row:
    offer, name = candidate.origin, candidate.name
    recipe = survey.recipes.get(Name(name))
    if offer.file:
        survey.catalogue.index.warn_if_yanked(offer.file)
    if recipe is None:
        note = _index_note(candidate, solution, survey.catalogue, survey.on)
    elif offer.status != "recipe":
        note = f"packages.toml declares {recipe.version}, which does not fit"
    elif recipe.pythons is not None and survey.on.python not in recipe.pythons:
        note = "left out by its `pythons`"
    else:
        note = "prebuilt" if recipe.prebuilt else ""
    version = str(candidate.version) if candidate.version else None
    index = offer.file.index if offer.file else None
    return Row(name, version, offer.status, (), index, (), note)


def _index_note(
    candidate: Candidate[Offer], solution: Solution[Offer], catalogue: Catalogue, on: Interpreter
) -> str:
    offer = candidate.origin
    if offer.status in ("pure", "link", "unreached"):
        return ""
    if candidate.version is None:
        return "on no index"
    wanted = SpecifierSet()
    for _, requirement in solution.asked[candidate.name]:
        wanted &= requirement.specifier
    matching = catalogue.matching(candidate.name, wanted, on)
    if offer.status == "wheel":
        newest = matching[0]
        return "" if newest.wheel else f"{newest.version} has no wheel yet"
    if offer.file is None:
        older = next((release for release in matching if release.sdist), None)
        return f"{older.version} has an sdist" if older else ""
    files = next(release.files for release in matching if release.version == candidate.version)
    if any(file.is_wheel for file in files):
        return ""
    is_pure = infer_abi(files, catalogue.sdist(offer.file).signs) == "py3"
    return "pure Python, sdist only" if is_pure else "sdist only"


def _needless(
    recipe: Recipe, target: Target, recipes: Mapping[Name, Recipe], catalogue: Catalogue
) -> Needless | None:
    if recipe.prebuilt or recipe.tool or recipe.source.path:
        return None
    wanted = SpecifierSet(f">={recipe.version.partition('+')[0]}")
    for _, limit in limits_on(recipe.name, target, recipes):
        wanted &= limit
    offers = [
        {r.version: r.wheel for r in installable(catalogue.matching(recipe.name, wanted, on))}
        for on in catalogue.interpreters(target, recipe.pythons)
    ]
    common = [v for v in (offers[0] if offers else ()) if all(v in offer for offer in offers)]
    wheel = offers[0][min(common)] if common else None
    return Needless(recipe.name, recipe.version, str(wheel.version), wheel.index) if wheel else None
