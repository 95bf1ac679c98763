"""Model files: safetensors, with the description as JSON in the metadata. docs/models.md has the format."""

import hashlib
import json
import os
from base64 import b64decode, b64encode
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from lanes.data.schema import Schema, SplitRecord
from lanes.models.activations import activation, activation_names, definitions_text, parse_definitions
from lanes.models.calibration import Calibration
from lanes.models.module import LaneNet, check_model
from lanes.models.network import Network
from lanes.utils.errors import LanesError, quote
from lanes.utils.files import as_path, check_destination, write_file

FORMAT = "lanes-model"
FORMAT_VERSION = 4

_PROBE = (-2.3, -0.7, -0.1, 0.4, 1.1, 3.2)
_DAMAGE = (safetensors.SafetensorError, ValueError, KeyError, TypeError, AttributeError, RuntimeError)


def save_model(model: LaneNet, path: str | os.PathLike[str]) -> None:
    """Write a model file.

    Parameters
    ----------
    model
        The model, which is saved with its network, encoder, scaling, settings and intervals.
    path
        The safetensors file to write. An existing one is replaced only once the new one is whole.
    """
    write_file(check_destination(path), model_bytes(check_model(model)))


def model_bytes(model: LaneNet) -> bytes:
    """The contents of the model's file."""
    network = model.network
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in model.state_dict().items()}
    metadata = {
        "format": FORMAT,
        "format_version": str(FORMAT_VERSION),
        "network": str(network),
        "batch_norm": json.dumps(network.batch_norm),
        "schema": json.dumps(model.schema.to_dict()),
        "settings": json.dumps(model.settings),
        "definitions": definitions_text(network.definitions),
        "registered": json.dumps({name: _probe(name).tolist() for name in network.registered}),
        "calibration": json.dumps(model.calibration),
        "split": json.dumps([b64encode(part).decode() for part in model.schema.split_record or ()]),
    }
    return safetensors.torch.save(tensors, metadata | {"sha256": _checksum(metadata, tensors)})


def load_model(path: str | os.PathLike[str]) -> LaneNet:
    """Read a model file. Nothing in it is executed.

    Parameters
    ----------
    path
        A file that `save_model` wrote.

    Returns
    -------
    LaneNet
        The model, on the CPU and in evaluation mode.
    """
    path = as_path("The model file", path)
    if not path.is_file():
        raise LanesError(
            f"There is no model file {path}. Check the path, or save one with `lanes train --save`."
        )
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = dict(file.metadata() or {})
            _check_format(path, metadata)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (it is no dict)
        if metadata.pop("sha256") != _checksum(metadata, tensors):
            raise ValueError("its checksum does not match")
        for name, values in json.loads(metadata["registered"]).items():
            _check_registered(path, name, values)
        return _build(metadata, tensors)
    except LanesError:
        raise
    except OSError as error:
        raise LanesError(f"Cannot read {path}: {error}. Check its permissions.") from error
    except _DAMAGE as error:
        raise LanesError(
            f"{path} is damaged, or is no model file ({quote(error, 120)}). "
            "Copy it again from its source, or train and save the model anew."
        ) from error


def _check_format(path: Path, metadata: Mapping[str, str]) -> None:
    if metadata.get("format") != FORMAT:
        raise LanesError(f"{path} holds tensors, but no lanes model. Give a file from `lanes train --save`.")
    if (version := int(metadata["format_version"])) > FORMAT_VERSION:
        raise LanesError(
            f"{path} has format version {quote(version)}, but this release reads up to {FORMAT_VERSION}. "
            "Upgrade lanes to open it."
        )


def _check_registered(path: Path, name: str, values: list[float]) -> None:
    # A predefined activation may have taken the name since, but not with parameters that the file lacks.
    if name.lower() not in map(str.lower, activation_names()) or activation(name).at(0).parameters:
        raise LanesError(
            f"{path} uses the activation {quote(name)}, which is not registered. "
            f"In Python, call lanes.register_activation({quote(name)}, function) before loading it."
        )
    if not torch.allclose(_probe(name), torch.tensor(values).float(), rtol=1e-4, atol=1e-6, equal_nan=True):
        raise LanesError(
            f"{path} was trained with a different function under the name {quote(name)}. "
            "Register the original function again before loading it."
        )


def _probe(name: str) -> Tensor:
    """A few values of a registered function, by which to recognise it."""
    with torch.no_grad():
        return activation(name).at(0).function(torch.tensor([_PROBE], dtype=torch.float32))[0]


def _checksum(metadata: Mapping[str, str], tensors: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256(json.dumps(metadata, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(tensor.flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def _build(metadata: Mapping[str, str], tensors: Mapping[str, Tensor]) -> LaneNet:
    schema = Schema.from_dict(json.loads(metadata["schema"]) | json.loads(metadata.get("ranges", "{}")))
    if parts := json.loads(metadata.get("split", "[]")):
        schema = replace(schema, split_record=SplitRecord(*map(b64decode, parts)))
    batch_norm = json.loads(metadata["batch_norm"])
    definitions = parse_definitions(metadata.get("definitions"))
    depth = Network.parse(metadata["network"], definitions=definitions).depth
    outputs = len(schema.classes or schema.targets or tensors[f"layers.{depth}.blocks.0.bias"])
    network = Network.parse(metadata["network"], len(schema.fed), outputs, batch_norm, definitions)
    if network.parameters > sum(tensor.numel() for tensor in tensors.values()):  # before allocating for them
        raise ValueError("it has fewer weights than its network")
    model = LaneNet(network, schema, seed=0, settings=json.loads(metadata["settings"]))
    model.to(tensors["layers.0.blocks.0.weight"].dtype).load_state_dict(tensors)
    if calibration := json.loads(metadata.get("calibration", "null")):
        model.calibration = Calibration(*calibration)
    return model.eval()
