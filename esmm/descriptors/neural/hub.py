"""Finds a pretrained model's files, in a folder or on the Hugging Face hub."""

import contextlib
import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from esmm.errors import Error
from esmm.folders import cache_folder, data_folder

DEFAULT_MODEL = "google/siglip2-base-patch16-224"
DEFAULT_FILES = ["config.json", "model.safetensors", "tokenizer.model"]
"""All that the default model needs without torch."""
FILES = ["*.json", "model*.safetensors", "*.model", "*.txt"]
"""Settings, weights and vocabularies. Nothing that can hold code is fetched."""

logger = logging.getLogger(__name__)


def model_folder(name: str, files: list[str] = FILES) -> Path:
    """A folder that holds the model. The network is used only if the files are not on this machine yet."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    if name.startswith(("/", ".", "~")):
        raise Error(f"the model folder {name} does not exist")
    if (folder := _brought(name)).is_dir():
        return folder
    return _downloaded(name, files) or _download(name, files)


def is_joint(name: str) -> bool:
    """Whether the model takes both pictures and words."""
    return name == DEFAULT_MODEL or {"vision_config", "text_config"} <= _config(name).keys()


def is_like_default(name: str) -> bool:
    """Whether it is SigLIP 2 of the default's size: a copy of the default, or one that was trained further."""
    if name == DEFAULT_MODEL:
        return True
    config = _config(name)
    pictures, words = config.get("vision_config", {}), config.get("text_config", {})
    # A config.json leaves out the values that are the base model's.
    base = {"hidden_size": 768, "num_hidden_layers": 12, "image_size": 224, "patch_size": 16}
    return (
        config.get("model_type") == "siglip"
        and words.get("vocab_size") == 256_000
        and all(tower.get(key, value) == value for tower in (pictures, words) for key, value in base.items())
        and all((model_folder(name) / file).exists() for file in DEFAULT_FILES)
    )


@contextlib.contextmanager
def loading(name: str) -> Iterator[None]:
    """A damaged or unusual model can fail anywhere in a library. That becomes one line which names it."""
    try:
        yield
    except Error:
        raise
    except Exception as error:
        raise Error(f"cannot load the model {name}: {_first_line(error)}") from error


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__


def _config(name: str) -> dict[str, Any]:
    try:
        return dict(json.loads((model_folder(name, ["config.json"]) / "config.json").read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise Error(f"the model {name} has no readable config.json") from error


def _brought(name: str) -> Path:
    """Where a user puts the files on a machine that cannot reach the hub."""
    return data_folder() / "pretrained" / name


def _downloaded(name: str, files: list[str]) -> Path | None:
    from huggingface_hub import snapshot_download

    with contextlib.suppress(OSError, ValueError):
        folder = Path(snapshot_download(name, allow_patterns=files, local_files_only=True))
        needed = DEFAULT_FILES if name == DEFAULT_MODEL else files[:2]  # a download may have been interrupted
        if all(any(folder.glob(pattern)) for pattern in needed):
            return folder
    return None


def _download(name: str, files: list[str]) -> Path:
    from filelock import FileLock
    from huggingface_hub import constants, hf_hub_download, snapshot_download

    try:
        # Workers start together, and only the first should announce the download and show its progress.
        with FileLock(cache_folder() / "pretrained" / "download.lock"):
            if folder := _downloaded(name, files):
                return folder
            planned = snapshot_download(name, allow_patterns=files, dry_run=True, tqdm_class=_no_bar())
            sizes = {file.filename: (file.file_size or 0) // 10**6 for file in planned if file.will_download}
            if megabytes := sum(sizes.values()):
                where = constants.HF_HUB_CACHE
                logger.warning(f"Downloading the model {name} ({megabytes:,} MB), once, to {where}")
                # The weights come last and alone, since only the bar of a single file shows the time left.
                weights = max(sizes, key=sizes.__getitem__)
                snapshot_download(name, allow_patterns=files, ignore_patterns=weights, tqdm_class=_no_bar())
                hf_hub_download(name, weights)
            return Path(snapshot_download(name, allow_patterns=files, tqdm_class=_no_bar()))
    except Exception as error:  # the hub's errors, and those of its HTTP client
        advice = "check the name, or give a folder"
        if name == DEFAULT_MODEL:
            advice = (
                f"index with --preset classic, which needs none, or copy {', '.join(DEFAULT_FILES)} "
                f"from its page on the Hugging Face hub into {_brought(name)}"
            )
        reason = _first_line(error.__cause__ or error)
        raise Error(f"cannot download the model {name} ({reason}); {advice}") from error


def _no_bar() -> Any:
    from huggingface_hub.utils.tqdm import tqdm

    class Hidden(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"disable": True})  # type: ignore[no-untyped-call]

    return Hidden
