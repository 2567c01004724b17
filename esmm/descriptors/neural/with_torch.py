"""Runs any model that transformers knows, on a GPU if there is one. It needs the neural extra."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import Any

import torch
import transformers
from PIL.Image import Image

from esmm.descriptors.neural.hub import loading, model_folder
from esmm.descriptors.neural.towers import PictureTower, TextTower, siglip_view_side
from esmm.documents import Floats
from esmm.errors import Error

GPU_BATCH = 64


class Tower:
    def __init__(self, name: str, other_half: str) -> None:
        self.folder = model_folder(name)
        if not any(self.folder.glob("*.safetensors")):
            raise Error(f"the model {name} has no safetensors weights; other kinds can run code")
        self.model, report = self.load(
            transformers.AutoModel, use_safetensors=True, dtype=torch.float32, output_loading_info=True
        )
        # What the file lacks is filled at random. Classifiers often lack the pooler, which is then not used.
        self.pools = not report["missing_keys"]
        if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
            raise Error(f"the model {name} lacks the weights {missing[0]}")
        self.joint = hasattr(self.model, other_half)
        if self.joint:  # weights are mapped from the file, so those of the other half are never read
            delattr(self.model, other_half)
        found = torch.accelerator.current_accelerator(check_available=True)
        self.device = torch.device(os.environ.get("ESMM_DEVICE") or found or "cpu")
        self.model.to(self.device)
        self.batch = 1 if self.device.type == "cpu" else GPU_BATCH  # a processor gains nothing from batches
        # Three times as quick where the processor has the instructions, and many times slower where not.
        self._halved = self.device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        for layer in self.model.modules() if self._halved else ():
            if isinstance(layer, torch.nn.Linear):
                layer.to(torch.bfloat16)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, enabled=self._halved):
            yield

    def batches(self, things: Sequence[Any]) -> Iterator[list[Any]]:
        return (list(things[start : start + self.batch]) for start in range(0, len(things), self.batch))

    def load(self, kind: Any, **options: Any) -> Any:
        return kind.from_pretrained(self.folder, local_files_only=True, trust_remote_code=False, **options)


class Pictures(Tower, PictureTower):
    def __init__(self, name: str) -> None:
        super().__init__(name, "text_model")
        if not self.joint and self.model.main_input_name != "pixel_values":
            raise Error(f"the model {name} does not take pictures")
        self.processor = self.load(transformers.AutoImageProcessor, backend="pil")
        self.view_side = 224
        self._siglip = self.model.config.model_type == "siglip"
        if self._siglip:
            vision = self.model.config.vision_config
            self.view_side = siglip_view_side(vision.image_size, vision.patch_size)

    def embed(self, pictures: Sequence[Image]) -> Iterator[Floats]:
        for batch in self.batches(pictures):
            yield from self._run(self.processor(images=batch, return_tensors="pt"))

    def embed_views(self, views: Sequence[Image]) -> Iterator[Floats]:
        if not self._siglip:
            yield from self.embed(views)
            return
        for batch in self.batches(views):
            inputs = self.processor(images=batch, return_tensors="pt", do_resize=False)
            yield from self._run(inputs, interpolate_pos_encoding=True)

    def _run(self, inputs: Any, **options: bool) -> Floats:
        forward = self.model.get_image_features if self.joint else self.model
        with self.running():
            output = forward(**inputs.to(self.device), **options)
        pooled = output.get("pooler_output") if self.pools else None
        return _floats(output.last_hidden_state[:, 0] if pooled is None else pooled.flatten(1))


class Texts(Tower, TextTower):
    def __init__(self, name: str) -> None:
        super().__init__(name, "vision_model")
        if self.model.main_input_name != "input_ids":
            raise Error(f"the model {name} does not take words")
        self.tokenizer = self.load(transformers.AutoTokenizer)
        positions = self.model.config.get_text_config().max_position_embeddings
        self.length = min(positions, self.tokenizer.model_max_length)
        self.window = self.length - self.tokenizer.num_special_tokens_to_add()

    def tokens(self, text: str) -> list[int]:
        # Joint models learned from lower-case captions, padded to the full length.
        text = text.lower() if self.joint else text
        return list(self.tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def embed(self, windows: Sequence[list[int]]) -> Iterator[Floats]:
        for batch in self.batches(windows):
            inputs = self.tokenizer(
                [self.tokenizer.decode(window) for window in batch],
                padding="max_length" if self.joint else "longest",
                truncation=True,
                max_length=self.length,
                return_tensors="pt",
            ).to(self.device)
            with self.running():
                if self.joint:
                    rows = self.model.get_text_features(input_ids=inputs.input_ids).pooler_output
                else:
                    rows = (self.model(**inputs).last_hidden_state * inputs.attention_mask[..., None]).sum(
                        dim=1
                    )
            yield from _floats(rows)


def load_picture_tower(name: str) -> Pictures:
    with loading(name), _quietly():
        return Pictures(name)


def load_text_tower(name: str) -> Texts:
    with loading(name), _quietly():
        return Texts(name)


def _floats(rows: torch.Tensor) -> Floats:
    return rows.float().cpu().numpy()


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Without transformers' tables and bars, and leaving an application's own settings as they were."""
    log: Any = transformers.logging
    verbosity = log.get_verbosity()
    hook = log.set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    log.set_verbosity_error()
    try:
        yield
    finally:
        log.set_verbosity(verbosity)
        log.set_tqdm_hook(hook)
