"""Save a result whole, and load it again."""

import os
from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import torch

from mc2vae_plugin.data.schema import Schema
from mc2vae_plugin.errors import InputError
from mc2vae_plugin.graph import Graph
from mc2vae_plugin.graph.knowledge import Knowledge
from mc2vae_plugin.graph.member import Member
from mc2vae_plugin.graph.posterior import GraphPosterior, Supports
from mc2vae_plugin.measurement.moments import EvidenceMoments
from mc2vae_plugin.measurement.neural.channel import NeuralChannel
from mc2vae_plugin.methods.causalvae.mask_layer import MaskLayer
from mc2vae_plugin.methods.contract import Fit
from mc2vae_plugin.model.causal_layer import CausalLayer
from mc2vae_plugin.model.channel import ChannelModel
from mc2vae_plugin.model.linear_channel import LinearChannel
from mc2vae_plugin.model.vae import MultiChannelVAE
from mc2vae_plugin.panel.lagged import Lagged
from mc2vae_plugin.panel.whole_visits import Panel
from mc2vae_plugin.results import archive
from mc2vae_plugin.results.analysis import Analysis
from mc2vae_plugin.results.checks.diagnostics import Diagnostics, GraphFit
from mc2vae_plugin.results.effects.columns import ColumnMoments
from mc2vae_plugin.results.effects.own_values import Response
from mc2vae_plugin.results.effects.rows import Inflation
from mc2vae_plugin.results.estimators import Summaries
from mc2vae_plugin.results.migration import from_format_1
from mc2vae_plugin.results.request import Design, Request
from mc2vae_plugin.results.tensor_budget import TensorBudget

A = TypeVar("A", bound=Analysis)

FORMAT = "mc2vae-result"
VERSION = 2

#: A file names its parts from this table, so loading it can run no code of its choosing.
_KINDS: dict[str, Any] = {
    "linear channel": LinearChannel,
    "neural channel": NeuralChannel,
    "causal layer": CausalLayer,
    "mask layer": MaskLayer,
}
#: The fields of `Fit` that are records of plain values and arrays.
_RECORDS: dict[str, Any] = {
    "moments": EvidenceMoments,
    "straightened": EvidenceMoments,
    "posterior": GraphPosterior,
    "supports": Supports,
    "member": Member,
    "lagged": Lagged,
    "panel": Panel,
    "row_moments": EvidenceMoments,
}


def save(result: Analysis, path: str | os.PathLike[str]) -> None:
    """Write `result` to exactly `path`. It holds the subjects' labels and latents, not columns."""
    document = {
        "format": FORMAT,
        "version": VERSION,
        "request": asdict(result.request),
        "fit": _pack_fit(result.fit),
        "schema": result.schema.state(),
        "index": archive.pack_index(result.index),
        "inflation": _fields(result.summaries.inflation),
        "columns": _pack_columns(result.summaries.columns),
        "diagnostics": {
            name: archive.pack_table(value) if isinstance(value, pd.DataFrame) else value
            for name, value in vars(result.diagnostics).items()
        },
    }
    archive.write_archive(path, document)


def restore(kind: type[A], path: str | os.PathLike[str], decoder: Any) -> A:
    """Read what `save` wrote, as an analysis of the given `kind`."""
    try:
        document = archive.read_archive(os.fspath(path))
        if document["format"] != FORMAT:
            raise ValueError("it has another format")
        if document["version"] > VERSION:
            raise InputError(
                f"{path} has format version {document['version']}, which is newer than this "
                f"installation reads ({VERSION}). Upgrade mc2vae-plugin."
            )
        return _unpack(
            kind, from_format_1(document) if document["version"] == 1 else document, decoder
        )
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except archive.DAMAGE as error:
        raise InputError(
            f"{path} is not a saved MC²VAE result, or is truncated or damaged. Copy it again, or "
            "write a new one with result.save(path)."
        ) from error


def _unpack(kind: type[A], document: dict[str, Any], decoder: Any) -> A:
    request, checks = document["request"], document["diagnostics"]
    schema = Schema.from_state(*document["schema"])
    graph_fit = checks.pop("graph_fit")
    tables = {name: archive.unpack_table(table) for name, table in checks.items()}
    parts = {"knowledge": Knowledge(**request["knowledge"]), "design": Design(**request["design"])}
    return kind(
        Request(**request | parts),
        _unpack_fit(document["fit"], schema, decoder),
        schema,
        archive.unpack_index(document["index"]),
        Summaries(
            Diagnostics(**tables, graph_fit=graph_fit and GraphFit(*graph_fit)),
            document["inflation"] and Inflation(**document["inflation"]),
            document["columns"] and _unpack_columns(document["columns"]),
        ),
    )


def _pack_fit(fit: Fit) -> dict[str, Any]:
    return {
        "nodes": fit.graph.nodes,
        "marks": fit.graph.marks,
        "latents": np.asarray(fit.latents),
        "oriented_by": [[*arrow, reason] for arrow, reason in fit.oriented_by.items()],
        "model": fit.model and _pack_model(fit.model),
        **{name: getattr(fit, name) for name in ("notes", "description", "refits")},
        **{name: _fields(getattr(fit, name)) for name in _RECORDS},
    }


def _fields(record: Any) -> dict[str, Any] | None:
    if record is None or isinstance(record, tuple):
        return None if record is None else dict(record._asdict())  # type: ignore[attr-defined]
    return {field.name: getattr(record, field.name) for field in fields(record)}


def _pack_columns(columns: ColumnMoments | None) -> dict[str, Any] | None:
    if columns is None:
        return None
    responses = [[name, _fields(response)] for name, response in columns.responses.items()]
    return columns._asdict() | {"responses": responses}


def _unpack_columns(packed: dict[str, Any]) -> ColumnMoments:
    responses = {name: Response(**response) for name, response in packed["responses"]}
    return ColumnMoments(**packed)._replace(responses=responses)


def _unpack_fit(packed: dict[str, Any], schema: Schema, decoder: Any) -> Fit:
    records: dict[str, Any] = {}
    for name, kind in _RECORDS.items():
        if values := packed[name]:
            records[name] = kind(
                **{k: tuple(x) if isinstance(x, list) else x for k, x in values.items()}
            )
    return Fit(
        Graph.from_marks(packed["nodes"], packed["marks"]),
        packed["latents"],
        {(cause, effect): reason for cause, effect, reason in packed["oriented_by"]},
        model=packed["model"] and _unpack_model(packed["model"], schema, decoder),
        notes=tuple(packed["notes"]),
        description=tuple(packed["description"]),
        refits=packed["refits"],
        **records,
    )


def _pack_model(model: MultiChannelVAE) -> dict[str, Any]:
    return {
        "channels": [_describe(channel) for channel in model.channels],
        "layer": _describe(model.layer),
        "state": {name: value.cpu().numpy() for name, value in model.state_dict().items()},
    }


def _describe(part: ChannelModel | CausalLayer) -> dict[str, Any]:
    for kind, known in _KINDS.items():
        if type(part) is known:
            return {"kind": kind, "config": part.config()}
    raise InputError(
        f"This result cannot be saved: its model has a {type(part).__name__}, which loading could "
        f"not rebuild. Build the model from these parts: {', '.join(_KINDS)}."
    )


def _unpack_model(packed: dict[str, Any], schema: Schema, decoder: Any) -> MultiChannelVAE:
    channels = []
    with TensorBudget(packed["state"].values()):
        for info, part in zip(schema.channels, packed["channels"], strict=True):
            config = part["config"]
            if config.get("kind") == "custom":
                config["pair"] = decoder.get(info.name) if isinstance(decoder, Mapping) else decoder
            channels.append(_KINDS[part["kind"]](**config))
        model = MultiChannelVAE(
            channels, _KINDS[packed["layer"]["kind"]](**packed["layer"]["config"])
        )
    try:
        model.load_state_dict({name: torch.tensor(x) for name, x in packed["state"].items()})
    except RuntimeError as error:
        if decoder is None:
            raise
        raise InputError(
            f"The saved weights do not fit the networks in decoder: {error}"
        ) from error
    return model
