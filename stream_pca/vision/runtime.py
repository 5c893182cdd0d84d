"""ONNX sessions and graphs. The libraries are imported on first use, as only networks need them."""

import os
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

from stream_pca.errors import UsageError

CPU_PROVIDER = "CPUExecutionProvider"


def create_session(model: bytes, provider: str = CPU_PROVIDER) -> Any:
    """Return a thread-safe `onnxruntime.InferenceSession` that runs on the calling thread.

    Operators that `provider` does not implement run on the processor.

    Raises
    ------
    UsageError
        If the installed ONNX Runtime lacks the execution provider, or cannot start it.
    """
    # The official wheels otherwise store a device id, and send usage events to Microsoft.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    if provider not in (available := onnxruntime.get_available_providers()):
        raise UsageError(
            f"execution_provider is {provider!r}, but the installed ONNX Runtime has only "
            f"{', '.join(available)}. Replace the onnxruntime package with a build that has it, "
            "such as onnxruntime-gpu for CUDAExecutionProvider"
        )
    options = onnxruntime.SessionOptions()
    # Callers supply the threads, and an idle thread pool of the runtime would spin.
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model, options, [provider])
    if provider not in session.get_providers():  # The runtime has fallen back to the processor.
        raise UsageError(
            f"execution_provider is {provider!r}, but ONNX Runtime cannot start it. Check that its "
            "device, driver and libraries are installed"
        )
    return session


def parse_model(model: bytes) -> Any:
    """Return the `onnx.ModelProto` that `model` serializes."""
    return _load_onnx_messages().ModelProto.FromString(model)


@cache
def _load_onnx_messages() -> Any:
    """Load onnx's protobuf classes alone: `import onnx` takes longer than the rest of start-up."""
    package = find_spec("onnx")
    spec = package and PathFinder.find_spec("onnx_ml_pb2", package.submodule_search_locations)
    assert spec and spec.loader, "the onnx package is not installed"
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
