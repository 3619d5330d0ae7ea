"""Who waits for a job slot, and who takes more than one."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import quick
from waiting import eventually, processes_naming
from wheelgraph.fs import flocked
from wheelgraph.toolchains import inside

ASK = """import job_slots, launcher, sys
folder, slots = sys.argv[1], [[core] for core in range(4)]
job_slots.take(folder, slots)
queue = job_slots._try_locks(folder, ["queue"])
print(len(job_slots.spare(folder, slots, 2)))
job_slots._close(queue)
print(*(len(job_slots.spare(folder, slots, 2)) for _ in range(3)))
print(*(line for line in sys.argv[2:] if launcher._is_serial_lto(line.split())), sep="\\n")
"""
CROSS = "/run/host/usr/bin/riscv64-linux-gnu"


def test_only_a_serial_link_by_a_known_gcc_takes_slots_and_never_ahead_of_the_queue(tmp_path):
    serial = [f"{CROSS}-gcc -flto a.o", f"{CROSS}-g++-14 -flto a.o"]
    others = [f"{CROSS}-gcc {options}" for options in ("a.o", "-flto=1 a.o", "-flto -c a.c")]
    others += [f"{it} -flto a.o" for it in (f"{CROSS}-gcc-9", "/run/host/clang", "/usr/bin/x-gcc")]
    command = [sys.executable, "-Bc", ASK, tmp_path, *serial, *others]
    said = subprocess.check_output(command, cwd=Path(inside.__file__).parent, text=True)
    assert said.splitlines() == ["0", "2 1 0", *serial]


def is_stopped(word):
    with suppress(OSError):
        return any(") T " in it.with_name("stat").read_text() for it in processes_naming(word))


def test_while_another_build_has_every_slot_only_a_large_compile_is_stopped(project):
    quick.needs("a compiler")  # It would be found out in another thread.

    def compile_with(script):  # GCC runs its pass through the wrapper.
        command = ["gcc", "-wrapper", f"perl,-e,{script}", "-S", "-x", "c", "/dev/null"]
        return f"subprocess.check_call({command!r})"

    work = "1 while (times)[0] < 1.5"
    nice = "print STDERR 'nice='.`nice`"
    small, large = compile_with(work), compile_with(f"$toil = 'x' x 4e8; {work}; {nice}")
    project.add("demo", {"before": f"import subprocess; {small}; {large}"})
    (folder := Path(os.environ["WHEELGRAPH_CACHE"], "slots")).mkdir()
    with ThreadPoolExecutor(1) as pool:
        with ExitStack() as slots:
            for core in range(os.cpu_count()):
                slots.enter_context(flocked(folder / str(core)))
            build = pool.submit(project.passes, "-t", "build")
            assert eventually(lambda: is_stopped("$toil"))
        assert build.result()
    assert f"nice={min(os.nice(0) + 10, 19)}" in project.log(f"demo-{project.python}-build")
