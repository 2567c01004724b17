"""Runs the default model, SigLIP 2, on the processor with ONNX Runtime.

Each item goes through the model alone. A batch would be no quicker, and so a vector depends on no other item.
"""

import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL.Image import Image, Resampling
from safetensors import safe_open
from sentencepiece import SentencePieceProcessor
from xxhash import xxh3_64_hexdigest

from esmm.descriptors.neural.hub import loading, model_folder
from esmm.descriptors.neural.towers import PictureTower, TextTower, siglip_view_side
from esmm.documents import Floats
from esmm.folders import cache_folder

GRAPH_VERSION = 1
"""Raise it when `siglip.py` or `graph.py` builds another graph, so that cached graphs are built again."""
SIDE, PATCH = 224, 16
TOKENS = 64


class Pictures(PictureTower):
    view_side = siglip_view_side(SIDE, PATCH)

    def __init__(self, graph: Path) -> None:
        self._session = _session(graph)

    def embed(self, pictures: Sequence[Image]) -> Iterator[Floats]:
        return self.embed_views([picture.resize((SIDE, SIDE), Resampling.BILINEAR) for picture in pictures])

    def embed_views(self, views: Sequence[Image]) -> Iterator[Floats]:
        for view in views:
            pixels = np.asarray(view.convert("RGB"), np.float32).transpose(2, 0, 1) / 127.5 - 1
            yield self._session.run(None, {"input": pixels[None]})[0].ravel()


class Texts(TextTower):
    window = TOKENS - 1

    def __init__(self, graph: Path, folder: Path) -> None:
        self._session = _session(graph)
        self._tokenizer = SentencePieceProcessor(str(folder / "tokenizer.model"))
        # The table of tokens is half of the file, and a text reads only its own few rows.
        self._weights: Any = safe_open(folder / "model.safetensors", "numpy")

    def tokens(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text.lower()))  # the model learned from lower-case captions

    def embed(self, windows: Sequence[list[int]]) -> Iterator[Floats]:
        table = self._weights.get_slice("text_model.embeddings.token_embedding.weight")
        for window in windows:
            tokens = [*window, self._tokenizer.eos_id()]
            tokens += [self._tokenizer.pad_id()] * (TOKENS - len(tokens))
            rows = np.concatenate([table[token : token + 1] for token in tokens], dtype=np.float32)
            yield self._session.run(None, {"input": rows[None]})[0].ravel()


def load_picture_tower(name: str) -> Pictures:
    with loading(name):
        return Pictures(_cached_graph(model_folder(name), "pictures"))


def load_text_tower(name: str) -> Texts:
    with loading(name):
        folder = model_folder(name)
        return Texts(_cached_graph(folder, "texts"), folder)


def threads() -> int:
    """As many as OMP_NUM_THREADS says, which is 1 in a worker, or else as the container's quota allows."""
    if (limit := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return max(1, int(limit))
    from joblib import cpu_count

    return int(cpu_count(only_physical_cores=True))


def _session(graph: Path) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or importing it starts reporting to its maker
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # idle threads sleep between runs
    options.log_severity_level = 4  # errors come as exceptions
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def _cached_graph(model: Path, tower: str) -> Path:
    """The tower in the cache. The first process to need it builds it, and the others wait."""
    weights = model / "model.safetensors"
    status = weights.stat()
    key = xxh3_64_hexdigest(ascii((weights.resolve(), status.st_size, status.st_mtime_ns)).encode())
    folder = cache_folder() / "pretrained" / f"{tower}-{GRAPH_VERSION}-{key}"
    if not folder.exists():
        from filelock import FileLock

        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                from esmm.descriptors.neural import siglip
                from esmm.descriptors.neural.graph import Graph

                partial = folder.with_suffix(".partial")
                shutil.rmtree(partial, ignore_errors=True)  # left by a process that was killed
                partial.mkdir()
                siglip.build(Graph(), weights, tower).save(partial / "graph.onnx")
                partial.rename(folder)
    return folder / "graph.onnx"
