"""Which root a build, a fetch or a smoke gets, and a build's toolchains."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from wheelgraph.cibuildwheel.translate import TableSettings
from wheelgraph.distros.base import Needs, RootContext
from wheelgraph.distros.interpreters import Interpreter
from wheelgraph.distros.pythons import choose_interpreter
from wheelgraph.distros.table import distribution_of, open_distribution
from wheelgraph.fs import remove
from wheelgraph.hosttools.build_root import BuildRoot, ResolvedRoot, open_root, resolve_root
from wheelgraph.manifest.model import PlatformTag, Prebuilt, Recipe, Root
from wheelgraph.pipeline.phases import checks
from wheelgraph.pipeline.phases.cibuildwheel import table_packages
from wheelgraph.pipeline.task import Task
from wheelgraph.platforms import host_platform
from wheelgraph.sandbox import profiles
from wheelgraph.sandbox.bubblewrap import Sandbox
from wheelgraph.sandbox.resources import core_count, memory_bytes
from wheelgraph.toolchains.base import Setup, Toolchain
from wheelgraph.toolchains.c import C
from wheelgraph.toolchains.slots import Budget
from wheelgraph.toolchains.system import System


def build_context(task: Task) -> RootContext:
    """The target's, unless the recipe builds on the host."""
    if not task.recipe.on_host:
        return task.context
    platform = PlatformTag(host_platform())
    host = replace(task.target, root=Root(), platform=platform, interpreters={})
    return replace(task.context, target=host)


def is_accelerated(task: Task) -> bool:
    return _wants_speed(task) and distribution_of(build_context(task).target).takes_host_tools


def _wants_speed(task: Task) -> bool:
    return build_context(task).emulated and task.recipe.accelerate and task.options.accelerate


def job_slots(recipe: Recipe) -> list[range]:
    return Budget(core_count(), memory_bytes()).slots(recipe.memory_per_job)


def resolve_build_root(
    task: Task,
    python: Interpreter,
    toolchains: Sequence[Toolchain],
    table: TableSettings | None = None,
) -> ResolvedRoot:
    recipe, context = task.recipe, build_context(task)
    names = [*recipe.system_packages]
    names += () if recipe.on_host else task.target.system_packages
    # A library's headers may include theirs, and repair bundles what it links to.
    names += [name for library in task.libraries for name in library.system_packages]
    tools = [tool for toolchain in toolchains for tool in toolchain.tools(recipe)]
    needs = Needs(
        names,
        tools,
        at_host_speed=is_accelerated(task),
        asked=table_packages(table),
        static_python=recipe.needs_libpython,
    )
    if _wants_speed(task) and recipe.compiler == "gcc":
        needs = replace(needs, host_gcc=open_distribution(context).own_gcc())
    return resolve_run_time_root(replace(task, context=context), python, needs)


def resolve_smoke_root(
    task: Task, python: Interpreter, table: TableSettings | None
) -> ResolvedRoot:
    """Even a native machine needs QEMU, if it is to stand in for another processor."""
    arch = task.target.arch
    is_named = profiles.PROCESSORS.keys() & profiles.chosen(task.recipe.smoke.profiles, arch)
    # With no wheel to look at yet, allow for the baseline profile that its code may call for.
    may_be_added = task.options.for_any_wheel and arch in profiles.BASELINES
    names, qemu = task.recipe.smoke.system_packages, bool(is_named or may_be_added)
    return resolve_run_time_root(task, python, Needs(names, qemu=qemu, asked=table_packages(table)))


def resolve_run_time_root(task: Task, python: Interpreter, own: Needs) -> ResolvedRoot:
    """A root with what the node asks for, and the packages that its needs cannot run without."""
    of_needs = [
        name
        for need in task.needs
        for name in (
            *need.recipe.smoke.system_packages,
            *(need.recipe.prebuilt or Prebuilt()).system,
        )
    ]
    return resolve_root(task.context, python, replace(own, packages=(*of_needs, *own.packages)))


def open_bundling_root(task: Task, root: BuildRoot) -> BuildRoot:
    """Where libraries are bundled from: the target's root, even if the build is on the host."""
    if not task.recipe.has_wheel or task.target.root == build_context(task).target.root:
        return root
    python = choose_interpreter(task.context, task.node.build_pythons)
    resolved = resolve_root(task.context, python, Needs(task.recipe.smoke.system_packages))
    return open_root(resolved, task.workspace.work)


def with_toolchains(task: Task, root: BuildRoot, toolchains: Sequence[Toolchain]) -> Sandbox:
    recipe, options = task.recipe, task.options
    setup = Setup(recipe, root, job_slots(recipe), options.ccache, options.rebuild)
    sandbox = root.sandbox
    for toolchain in toolchains:
        sandbox = toolchain.configure(setup, sandbox)
    return sandbox


def probe_compiler(task: Task) -> tuple[str, str] | None:
    """The compiler that the package's build gets, for the conditions of its patches."""
    task = replace(task, context=replace(task.context, locked=task.builder_pins))
    folder, toolchains = task.workspace.folder / "probe", (System(), C())
    python = choose_interpreter(build_context(task), task.node.build_pythons)
    root = open_root(resolve_build_root(task, python, toolchains), folder / "build")
    sandbox = with_toolchains(task, root, toolchains)
    settings = {**task.target.env, **task.recipe.env}
    chosen = {str(name): settings[name] for name in settings if name in ("CC", "CXX")}
    found = checks.check_compiler(task.recipe, root, sandbox.setting(chosen))
    remove(folder)
    return found
