import pytest
from packaging.markers import default_environment
from packaging.tags import parse_tag

from wheelgraph.manifest.model import Root, Target
from wheelgraph.plan.interpreters import marker_environment, oldest_first, supported_tags


def target(platform="manylinux_2_39_riscv64"):
    return Target(name="t", platform=platform, pythons=("cp313",), root=Root())


@pytest.mark.parametrize(
    ("tag", "covered"),
    [
        ("cp312-abi3-manylinux_2_39_riscv64", ["cp312", "cp313", "cp314"]),
        ("cp314-cp314t-manylinux_2_31_riscv64", ["cp314t"]),
        ("cp313-cp313-linux_riscv64", ["cp313"]),
        ("py3-none-manylinux_2_39_riscv64", ["cp311", "cp312", "cp313", "cp314", "cp314t"]),
        ("py313-none-any", ["cp313", "cp314", "cp314t"]),
        ("py3-none-manylinux_2_28_x86_64", []),
        ("py3-none-manylinux_2_41_riscv64", []),
    ],
)
def test_which_interpreters_a_wheel_covers(tag, covered):
    pythons = ["cp311", "cp312", "cp313", "cp314", "cp314t"]
    assert [p for p in pythons if parse_tag(tag) & set(supported_tags(target(), p))] == covered


@pytest.mark.parametrize(
    ("platform", "best", "also"),
    [
        ("manylinux_2_28_x86_64", "manylinux_2_28_x86_64", "manylinux1_x86_64"),
        ("manylinux2014_aarch64", "manylinux_2_17_aarch64", "manylinux2014_aarch64"),
        ("musllinux_1_2_riscv64", "musllinux_1_2_riscv64", "musllinux_1_1_riscv64"),
        ("linux_x86_64", "linux_x86_64", "manylinux2014_x86_64"),
    ],
)
def test_platforms(platform, best, also):
    platforms = [tag.platform for tag in supported_tags(target(platform), "cp313")]
    assert platforms[0] == best
    assert also in platforms


def test_markers_take_nothing_from_this_machine():
    environment = marker_environment(target(), "cp314t")
    assert environment.keys() == default_environment().keys()
    assert (environment["platform_machine"], environment["python_version"]) == ("riscv64", "3.14")


def test_order_is_by_number():
    assert oldest_first(["cp313t", "cp310", "cp39", "cp313"]) == (
        "cp39",
        "cp310",
        "cp313",
        "cp313t",
    )
