"""Check that this machine can build: programs, user namespaces, binfmt and QEMU.

  wheelgraph doctor              print each fault with its fix
  wheelgraph doctor --install    apply the fixes, through sudo, on Debian or Ubuntu

--install runs apt-get for what is missing. Where the kernel forbids user namespaces, as Ubuntu
24.04 does, it also allows them with sysctl, for the whole machine until it restarts.
"""

from __future__ import annotations

import argparse

from wheelgraph.cli.output import add_json_flag, print_findings
from wheelgraph.project import Project
from wheelgraph.root import doctor
from wheelgraph.root.machine import architecture, host_architecture
from wheelgraph.store.cache import cache_folder, in_use


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--install", action="store_true", help="install and allow what is missing")
    add_json_flag(parser)


def run(args: argparse.Namespace) -> int:
    if args.install:
        # The trial under QEMU needs downloads, which a build that follows may not.
        doctor.install()
        arch = host_architecture()
    elif (args.directory / "packages.toml").exists():
        arch = architecture(Project.load(args.directory, args.target).target.arch)
    else:
        arch = architecture("riscv64")
    with in_use(cache_folder()):
        findings = list(doctor.examine(cache_folder(), arch))
    return print_findings(findings, as_json=args.json, all_clear="This machine is ready to build.")
