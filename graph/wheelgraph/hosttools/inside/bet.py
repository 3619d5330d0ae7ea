"""Run a Python program at host speed, on the bet that it will not need the target.

If it does need it, and has changed nothing yet, it starts again in place under emulation.
Otherwise the bet is lost: the program says so in a file and ends, and wheelgraph redoes the step
from a clean tree, with that program emulated from the start. Nothing is ever undone.

What must stay true: in doubt, the program has changed something. A needless redo only costs time.
"""

from __future__ import annotations

import _thread
import marshal
import os
import stat
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

# The backend's first hook only reads, so it can start again. Its later ones write at once.
_BACKEND = "run_hook.py"
_CHANGING = ("os.", "subprocess.", "socket.", "sqlite3.", "fcntl.", "resource.", "signal.")
_HARMLESS = frozenset(
    (
        *("os.chdir", "os.listdir", "os.scandir", "os.walk", "os.fwalk", "os.getxattr"),
        *("os.putenv", "os.unsetenv", "socket.__new__", "socket.gethostname"),
    )
)
_IMPORTER = "<frozen importlib._bootstrap_external>"
_ANSWER = os.path.join(os.path.dirname(__file__), "answer.py")
_SIGKILL = 9
_open = open  # The program may put its own in its place.


class Bet:
    def __init__(self, folder: str, emulated: str, argv: list[str], program: list[str]) -> None:
        """`folder` holds the files `emulated` and `lost`, which ../bets.py describes."""
        self._folder, self._emulated, self._argv = folder, emulated, argv
        self._name = _name_of(*program) if program else ""
        self._cwd, self._env, self._process = os.getcwd(), dict(os.environ), os.getpid()
        os.umask(umask := os.umask(0o022))
        self._umask, self._has_changed, self._has_no_input = umask, False, False
        self._streams: dict[int, tuple[int, ...]] = {}
        self._children: tuple[str, ...] = ()
        self._written, self._is_asking = 0, False

    def is_off(self) -> bool:
        """Whether the program is to be emulated from the start."""
        return not {self._name, "*"}.isdisjoint(_read(f"{self._folder}/emulated").splitlines())

    def place(self) -> None:
        """Note what the program is given, and from now on what it changes."""
        # make and cargo pass on a pipe of job tokens, which only other build tools use.
        flags = (self._env.get(name, "") for name in ("MAKEFLAGS", "CARGO_MAKEFLAGS"))
        tokens = ",".join(text.partition("--jobserver-auth=")[2].split(" ")[0] for text in flags)
        for descriptor in map(int, set(os.listdir("/proc/self/fd")) - set(tokens.split(","))):
            if state := _stream_state(descriptor):
                self._streams[descriptor] = state
        # Under -j, that is the input of all of make's commands but one.
        self._has_no_input = stat.S_ISFIFO(self._streams.get(0, [0])[0]) and _has_ended(0)
        self._children, self._written = _children(), _bytes_written()
        sys.addaudithook(self._see)

    def _see(self, event: str, details: tuple[Any, ...]) -> None:
        if self._has_changed or self._is_asking:
            return
        if not (event == "open" or event.startswith(_CHANGING)):
            return
        if event == "open":
            path, _, flags = details
            is_change = not isinstance(path, int) and path != os.devnull and _writes(path, flags)
        elif event == "socket.bind":  # urllib3 tries a port as it is imported.
            is_change = not isinstance(details[1], tuple)
        else:
            is_change = event not in _HARMLESS
        if is_change and _is_importer():  # The target's would write the same .pyc file.
            self._written += _size(details[0]) if event == "os.rename" else 0
        elif is_change:
            self._has_changed = True

    def answered_modules(self) -> dict[str, str]:
        """The files that ../compiled_modules.py has left, by module."""
        folder = f"{self._folder}/modules"
        return {it: f"{folder}/{it}" for it in os.listdir(folder)} if os.path.isdir(folder) else {}

    def ask(self, reason: str, function: str, *arguments: Any) -> Any:
        """Have the target's interpreter call a function of answer.py. It must say nothing else."""
        file = f"{self._folder}/answer-{os.getpid()}-{_thread.get_ident()}"
        if not self._runs_silently(
            [self._emulated, "-ISB", _ANSWER, file, function, ascii(arguments)]
        ):
            self.need_target(reason)
        with _open(file, "rb") as answer:
            return marshal.load(answer)

    def _runs_silently(self, command: list[str]) -> bool:
        """This child of ours is no change that the program has made."""
        self._has_changed, self._is_asking = not self._can_start_again(), True
        reading, writing = os.pipe()
        streams = [(os.POSIX_SPAWN_DUP2, writing, stream) for stream in (1, 2)]
        child = os.posix_spawn(self._emulated, command, os.environ, file_actions=streams)
        os.close(writing)
        with _open(reading, "rb") as output:
            said = output.read()
        try:
            status = os.waitpid(child, 0)[1]
        except ChildProcessError:  # The program ignores SIGCHLD.
            status = -1
        self._children, self._written, self._is_asking = _children(), _bytes_written(), False
        return not (status or said)

    def _can_start_again(self) -> bool:
        return not (self._has_changed or os.getpid() != self._process or self._has_left_a_trace())

    def prefer_target(self, reason: str) -> None:
        if self._can_start_again():
            self.need_target(reason)

    def need_target(self, reason: str) -> NoReturn:
        if not self._can_start_again():
            self.lose(reason)
        if self._name == _BACKEND:
            self._append("emulated", self._name)
        if _is_log(2):  # Anywhere else, it might be taken for the program's answer.
            os.write(2, f"==> starting again under emulation, for {reason}\n".encode())
        os.chdir(self._cwd)
        os.umask(self._umask)
        self.emulate()

    def emulate(self) -> NoReturn:
        os.execve(self._emulated, self._argv, self._env)

    def lose(self, reason: str) -> NoReturn:
        """No exception is raised, since the program might catch it and go on."""
        try:
            self._append("emulated", self._name)
            self._append("lost", note := f"{self._name[:80]} needs the target, for {reason}")
            os.write(2, f"==> {note}; it will be emulated when it runs again\n".encode())
        finally:
            try:
                os.kill(self._process, _SIGKILL)  # It may be a pool that replaces its workers.
            finally:
                os.kill(os.getpid(), _SIGKILL)
        raise SystemExit(1)

    def _append(self, name: str, line: str) -> None:
        with _open(f"{self._folder}/{name}", "ab") as file:
            file.write(f"{line}\n".encode(errors="replace"))

    def _has_left_a_trace(self) -> bool:
        """Look for what no audit event tells of: threads, children, and the use of streams."""
        if len(os.listdir("/proc/self/task")) > 1 or _children() != self._children:
            return True
        for descriptor, state in self._streams.items():
            if _stream_state(descriptor) != state:
                return True
            is_empty = descriptor == 0 and self._has_no_input
            if is_empty or _is_log(descriptor) or stat.S_ISCHR(state[0]):
                continue
            access = os.lstat(f"/proc/self/fd/{descriptor}").st_mode
            if access & stat.S_IRUSR and not stat.S_ISREG(state[0]):
                return True  # There is no telling whether a pipe has been read.
            if access & stat.S_IWUSR and not 0 <= self._written == _bytes_written():
                return True
        return False


def _name_of(first: str, *rest: str) -> str:
    """One name for all runs of a script, so that a generator with many outputs loses only once."""
    name = " ".join([first, *rest[:1]]) if first in ("-c", "-m") else os.path.basename(first)
    return ascii(name)[1:-1]


def _writes(path: Any, flags: int) -> bool:
    if flags & (os.O_ACCMODE | os.O_CREAT | os.O_TRUNC):
        return True
    try:
        return stat.S_ISFIFO(os.stat(path).st_mode)  # To read one is to empty it.
    except (OSError, ValueError):
        return False


def _is_importer() -> bool:
    caller = sys._getframe(1).f_back
    return caller is not None and caller.f_code.co_filename == _IMPORTER


def _stream_state(descriptor: int) -> tuple[int, ...]:
    """What the descriptor leads to, and how far it has got in a file. It is empty if closed."""
    try:
        status = os.fstat(descriptor)
    except OSError:
        return ()
    is_file = stat.S_ISREG(status.st_mode) and not _is_log(descriptor)
    position = os.lseek(descriptor, 0, os.SEEK_CUR) if is_file else 0
    return status.st_mode, status.st_dev, status.st_ino, position


def _has_ended(pipe: int) -> bool:
    import select

    (poll := select.poll()).register(pipe, select.POLLIN)
    return poll.poll(0) == [(pipe, select.POLLHUP)]


def _is_log(descriptor: int) -> bool:
    """Output to the build's log is no side effect: only people read it."""
    try:
        return os.path.samestat(os.fstat(descriptor), os.stat("/proc/1/fd/2"))
    except OSError:
        return False


def _bytes_written() -> int:
    """It is negative if the kernel keeps no count."""
    return int(_read("/proc/self/io").partition("wchar: ")[2].partition("\n")[0] or -sys.maxsize)


def _children() -> tuple[str, ...]:
    """Those that are running, and the page faults of those that have ended."""
    ended = _read("/proc/self/stat").rpartition(")")[2].split()[8]
    return ended, _read(f"/proc/self/task/{os.getpid()}/children")


def _size(path: str) -> int:
    return os.stat(path).st_size if os.path.exists(path) else 0


def _read(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return file.read().decode(errors="replace")
    except OSError:
        return ""
