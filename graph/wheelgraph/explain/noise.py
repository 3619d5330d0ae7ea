"""Tell a build's real errors from its warnings, its echoes and its probes of the compiler."""

from __future__ import annotations

import re
from itertools import islice, takewhile

from wheelgraph.explain.log import Block, Line

_PROBE_FILE = (
    r"\bconftest(?:\.(?!py)\w+)?\b(?!\.py)|cmTC_[0-9a-f]|/TryCompile-|/CMakeTmp/|meson-private/tmp"
    r"|\bflag_?check\.|/distutils/checks/|\b_configtest\.|\btest_flags\.c"
    r"|/tmp/tmp\w+(?:/(?:test|check|probe|main)\w*)?\.(?:c|cc|cpp)\b"
)
_QUIET = re.compile(
    r"^(?:-- |\+{1,3} |==> (?!killed by)|\d* *\| "
    r"|##\[(?:group|warning|debug)"
    r"|# *(?:error|include)\b"
    r"|(?:configure:\d+: )?checking (?!.*(?:: error: |Invalid configuration))"
    r"|(?:echo|printf|raise|grep) "
    r"|\[?(?:WARN(?:ING)?|[Ww]arning|DEBUG|DEPRECATION|[Nn]ote|hint)\b(?![./-]\w)|ignore line: )"
    r"|(?:^|[ :])(?:warning|WARNING|\w+Warning): |\d: note: |\(ignored\)$"
    r"|\b(?:PASSED|XFAIL|SKIPPED)\b|\.\.\. (?:ok|skipped.*|expected failure)$"
    r"|(?i:\b(?:falling back|will retry|retrying|continuing without)\b"
    r"|[,;] (?:skipping|disabling|using) )|" + _PROBE_FILE
)
# A build system's own last word is never a probe's output, though a probe comes just before it.
_CONCLUSION = re.compile(
    r"configure(?::\d+)?: error|CMake Error|\S*meson\.build:\d+:\d+: ERROR|[\w.]+Error: |ERROR: "
    r"|(?:FAILED|ERROR) \S+\.py\b|FAILED \S+::"
)
_TOOL_OUTPUT = re.compile(
    r"(?i:error)\b|undefined reference|cannot find -l|Illegal instruction|^ninja: |^FAILED: "
)
_PROBE_BEGINS = re.compile(
    _PROBE_FILE + r"|^-- (?:Performing Test \w+|Looking for \S+)$"
    r"|(?i:^(?:[-*]+ |\w+: )?(?:check(?:ing)?|test(?:ing)?|prob(?:e|ing)|try(?:ing)?|detecting)"
    r" (?:for|if|whether|compiler|flags?|support|to compile|-\w|\S+ support))"
)
_STEP_BEGINS = re.compile(
    r"^(?:\[ *\d+(?:%|/\d+)\]|-----|-- |==> |building |running |FAILED: |g?make\b|libtool: "
    r"|config\.status|configure:\d+: result|Compiling )|\.\.\. +\S|(?i:: *(?:yes|no|ok)\b\W*$)"
)
_PROBE_ENDS = re.compile(
    r"^(?:no|configure:\d+: \$\? = \d+"
    r"|-- (?:Performing Test|Looking for) .* - (?:Failed|not found))$"
    r"|(?i:\b(?:falling back|fall(?:ing)?[ -]?back (?:to|is|will)|(?:continuing|building) without"
    r"|disabling|will not be used|(?:not (?:supported|available|found)|unavailable)\W+"
    r"(?:so )?(?:skip|using|disabl|building))|^(?:\w+: )?(?:check|test|probe)\w* .*[.:] *no$"
    r"|^[\w .=-]+ (?:not |un)(?:supported|available)(?: by [\w ]+)?\.?$"
    r"|^(?:the )?compiler does not support )"
)
_STEP_FAILS = re.compile(r"\*\*\* |^error: command |^ninja: |^FAILED|^ERROR")
_CMAKE_WARNING = re.compile(r"CMake (?:\w+ )?Warning")
_FRAME = re.compile(r'File ".*", line \d+, ')
_TEST = re.compile(
    r"^(?:FAILED|ERROR) \S+\.py\b|^(?:FAIL|ERROR): \w+ \("
    r"|^---- \S+ stdout ----$|, in test_\w+$|^def test_|^_+ .*test.* _+$",
    re.MULTILINE,
)
# pytest lists a failed test's source, indented, down to a line that starts with ">" or "E".
_LISTING_ENDS = re.compile(r">\s{3}")

# These call themselves errors, and stop nothing.
_FALSE_ALARM = re.compile(r"ERROR: (?:ld\.so: .*: ignored\.$|pip.s dependency resolver does not)")
# A tool that says this has failed, even if other jobs print on.
_VERDICT = re.compile(
    r"(?i:(?:^|[: ])error(?:\[E\d+\])?: |assert|^FAIL|^ERROR )|undefined reference|cannot find -l"
    r"| panicked at |\*\*\* |^==> (?:failed|killed)|^CMake Error|^Error compiling"
)
_WORK = re.compile(
    r"\[ *\d+(?:%|/\d+)\] |running [a-z_]+$|(?:copying|creating|writing) \S+|checking \w"
    r"|building '\S+' |-- (?:The \w+ compiler|Detecting|Found|Looking|Performing|Check)"
    r"|Compiling \S+ v\d|(?:Collecting|Processing) \S+|(?:CC|CXX|CCLD|AR) +\S+$|libtool: compile"
    r"|\S*(?:cc|\+\+|clang)(?:-\d+)? (?:.* )?-c |The Meson build system|=+ test session starts"
    r"|.*(?: PASSED\b|\.\.\. ok$)|==> \$ "
    r"|In file included from |\S+\.(?:[ch]|cc|[ch]pp|cxx):(?:\d+:| In )"
)
_MAKE_FAILS = re.compile(r"g?make(?:\[\d+\])?: \*\*\* .*Error \d")
_NOT_FOUND = re.compile(r"exit (?:code|status):? 127\b")
_NINJA_STEP = re.compile(r"\[\d+/\d+\] |ninja: ")
_MAKE_MOVES = re.compile(r"g?make(?:\[\d+\])?: (?:Entering|Leaving) ")
# Scripts ask these for a version or the system's name, and do without.
_OPTIONAL = re.compile(
    r"\b(?:git|svn\w*|hg|lsb_release|which|file|nvcc|nvidia-smi|brew): (?:command )?not found$"
)
_INTERLEAVED = 4  # steps that other jobs may start before make reports a failure


def is_quiet(text: str) -> bool:
    """Whether the line, seen alone, is a warning, a status, an echo or a probe's own."""
    # An error may quote any of those words.
    return bool((_QUIET.search(text) and not _CONCLUSION.match(text)) or _FALSE_ALARM.match(text))


def is_passed_over(block: Block, at: int, line: Line) -> bool:
    """Whether the line is a mere complaint, such as `git: not found`, and the work goes on."""
    if _VERDICT.search(line.text) or block.is_pytest_output(at):
        return False
    step = takewhile(lambda it: not _NINJA_STEP.match(it.text), islice(block.before(at), 60))
    if any(it.text.startswith("FAILED: ") for it in step):
        return False  # Ninja gives its verdict first
    steps, is_last_word = int(bool(_OPTIONAL.search(line.text))), True
    for other in islice(block.after(at), 40):
        if is_last_word and (_MAKE_FAILS.match(other.text) or _NOT_FOUND.search(other.text)):
            return False
        if _WORK.match(other.text):
            steps += 1
        elif steps and other.text and not _MAKE_MOVES.match(other.text):
            is_last_word = False
        if steps > _INTERLEAVED or (_VERDICT.search(other.text) and not is_quiet(other.text)):
            break
    return steps > 0


def is_in_test(block: Block, at: int) -> bool:
    return block.is_pytest_output(at) or bool(_TEST.search(block.around(at, 15)))


def is_harmless(block: Block, at: int, line: Line) -> bool:
    """Whether the lines around this one show that it is no failure."""
    if _CONCLUSION.match(line.text) or block.is_pytest_output(at):
        return False
    if line.text.startswith("error: ") and not any(it.text for it in islice(block.after(at), 3)):
        return False  # It is the log's last word.
    above = [it for it in islice(block.before(at), 30 if line.indent else 8) if it.text]
    if above and _FRAME.match(above[0].text) and above[0].indent < line.indent:
        return True  # source code in a traceback
    if _under_cmake_warning(line, above) or _in_listing(block, at, line):
        return True
    probe = _probe_above(above[:6]) if _TOOL_OUTPUT.search(line.text) else None
    if probe and re.search(_PROBE_FILE, probe.text):
        return True
    for other in islice(block.after(at), 6):
        if _STEP_FAILS.search(other.text):
            return False
        if _PROBE_ENDS.search(other.text):
            return True
        if _STEP_BEGINS.match(other.text):
            break
    return probe is not None


def _in_listing(block: Block, at: int, line: Line) -> bool:
    if line.indent < 4:
        return bool(_LISTING_ENDS.match(line.text))
    below = (it for it in islice(block.after(at), 60) if it.text and it.indent < line.indent)
    return any(_LISTING_ENDS.match(it.text) for it in islice(below, 3))


def _probe_above(above: list[Line]) -> Line | None:
    for other in above:
        step = _STEP_BEGINS.search(other.text)
        answered = step and step.start() > 0
        if _PROBE_BEGINS.search(other.text) and not answered:
            return other
        if step:
            break
    return None


def _under_cmake_warning(line: Line, above: list[Line]) -> bool:
    indent = line.indent
    for other in above:
        if other.indent < indent:
            if _CMAKE_WARNING.match(other.text):
                return True
            indent = other.indent
    return False
