"""Pretrained models from Hugging Face's hub."""

from pathlib import Path

from vehiclelogger.errors import FleetloopError

# Neither code nor pickles, which can hold code.
_FILES = ["config.json", "*processor_config.json", "model*.safetensors", "model.safetensors.index.json"]


def fetch(name: str) -> Path:
    """The folder of a model, which may be given as one. The hub is asked only for a model that the cache lacks."""
    import huggingface_hub as hub

    try:
        if (folder := Path(name)).is_dir():
            return _checked(folder, name)
        if isinstance(config := hub.try_to_load_from_cache(name, "config.json"), str) and _whole(Path(config).parent):
            return Path(config).parent
        return _checked(Path(hub.snapshot_download(name, allow_patterns=_FILES)), name)
    except FleetloopError:
        raise
    except Exception as error:  # The hub's client passes on those of its HTTP and storage libraries.
        raise FleetloopError(
            f"The weights of {name} cannot be had ({type(error).__name__}). Check the name and that this machine "
            "reaches huggingface.co, or name a folder that holds the model."
        ) from error


def _whole(folder: Path) -> bool:
    parts = [path.stem for path in folder.glob("model*.safetensors")]
    # Large weights come as model-00001-of-00003 and so on.
    has_weights = "model" in parts or any(part.endswith(f"-of-{len(parts):05d}") for part in parts)
    return has_weights and (folder / "config.json").is_file() and any(folder.glob("*processor_config.json"))


def _checked(folder: Path, name: str) -> Path:
    if not _whole(folder):
        raise FleetloopError(
            f"{name} lacks config.json, preprocessor_config.json or model.safetensors. Choose a model that has all "
            "three: pickled weights can hold code, and are not loaded."
        )
    return folder
