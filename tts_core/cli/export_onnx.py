from tts_core.base.errors import require
from tts_core.onnx_export.config import OnnxFlags

Flags = OnnxFlags


def run(flags: Flags) -> None:
    for package in ("onnx", "onnxruntime"):
        require(package, "onnx")
    from tts_core.onnx_export.export import export_onnx

    graph, *others = export_onnx(flags)
    print(f"Wrote {graph} ({graph.stat().st_size / 1e6:.1f} MB), with {' and '.join(path.name for path in others)}")
