"""Import a distribution's top-level modules and load each of its extensions."""

import importlib
import importlib.machinery
import importlib.metadata
import sys


def module_names(distribution: str) -> tuple[list[str], list[str]]:
    """Its top-level modules (within a namespace, the first real ones) and its extensions."""
    modules, extensions = set(), set()
    for file in importlib.metadata.files(distribution) or ():
        stem, _, suffix = file.name.partition(".")
        parts = [*file.parts[:-1], stem]
        if not all(part.isidentifier() for part in parts) or stem == "__main__":
            continue
        name = ".".join(parts).removesuffix(".__init__")
        if suffix == "py":
            modules.add(name)
        elif f".{suffix}" in importlib.machinery.EXTENSION_SUFFIXES:
            extensions.add(name)
    top = [name for name in modules if not any(name.startswith(f"{m}.") for m in modules)]
    return sorted(top), sorted(extensions)


def main(distribution: str) -> None:
    modules, extensions = module_names(distribution)
    for name in modules:
        print("import", name)
        importlib.import_module(name)
    for name in extensions:
        print("load", name)
        try:
            importlib.import_module(name)
        except ImportError as error:
            # A plain shared library has loaded by the time that it is found to be no module.
            if "does not define module export function" not in str(error):
                raise
    print(f"{distribution}: {len(modules)} modules and {len(extensions)} libraries load")


if __name__ == "__main__":
    main(sys.argv[1])
