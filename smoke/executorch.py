"""Export a small model, and run it with the portable kernels and through XNNPACK."""

import importlib.metadata
import platform

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from executorch.runtime import Runtime

files = importlib.metadata.files("executorch")
bundled = [file for file in files if file.name.startswith(("libtorch", "libc10"))]
bundled = [file for file in bundled if ".so" in file.name]
assert not bundled, f"torch's libraries are in the wheel: {bundled}"

# Two libraries that register the same kernel abort the process. The package's own imports hide
# a library that fails to load, so load each by its path.
runtime = Runtime.get()
libraries = [file for file in files if file.match("*_aot_lib.so")]
assert len(libraries) >= 2, libraries
for library in libraries:
    torch.ops.load_library(str(library.locate()))
kernels = runtime.operator_registry.operator_names
assert "quantized_decomposed::add.out" in kernels
assert "llama::sdpa_with_kv_cache.out" in kernels

# Where there is no SIMD source for the processor, this is the portable fallback.
transformed = torch.ops.llama.fast_hadamard_transform(torch.tensor([[1.0, 2.0, 3.0, 4.0]]))
torch.testing.assert_close(transformed, torch.tensor([[5.0, -1.0, -2.0, 0.0]]))

torch.manual_seed(0)
model = torch.nn.Sequential(
    torch.nn.Conv2d(3, 4, kernel_size=3),
    torch.nn.ReLU(),
    torch.nn.Flatten(),
    torch.nn.Linear(4 * 6 * 6, 5),
).eval()
# It runs on other numbers than it was exported with.
example, image = torch.randn(2, 1, 3, 8, 8)
expected = model(image).detach()

for way, partitioners in {"portable": [], "XNNPACK": [XnnpackPartitioner()]}.items():
    exported = torch.export.export(model, (example.clone(),))
    program = to_edge_transform_and_lower(exported, partitioner=partitioners).to_executorch()
    delegates = {each.id for each in program.executorch_program.execution_plan[0].delegates}
    assert delegates == ({"XnnpackBackend"} if partitioners else set()), delegates
    method = runtime.load_program(program.buffer).load_method("forward")
    (output,) = method.execute([image.clone()])
    torch.testing.assert_close(output, expected)
    print(f"{way}: within {(output - expected).abs().max():.1e} of eager")
print(f"{len(libraries)} operator libraries, torch {torch.__version__}, {platform.machine()}")
