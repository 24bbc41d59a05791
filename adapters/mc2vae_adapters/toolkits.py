"""Use outside toolkits without letting them change the caller's process."""

import importlib
import logging
import os
import random
import re
import threading
import warnings
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

import torch

from mc2vae_plugin.errors import MissingExtraError

#: Held around anything that saves and restores process-wide settings. Two threads that did so at
#: once would each restore the other's temporary values.
PROCESS_SETTINGS = threading.RLock()


def import_toolkit(name: str, extra: str | None = None) -> ModuleType:
    """Import a module, and undo what that does to warnings, logging, `random` and torch's dtype."""
    root = logging.getLogger()
    with PROCESS_SETTINGS, warnings.catch_warnings(action="ignore"):
        dtype, formatwarning = torch.get_default_dtype(), warnings.formatwarning
        generator = random.getstate()
        placeholder = logging.NullHandler()
        root.addHandler(placeholder)  # `logging.basicConfig` leaves a root with a handler alone
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            if extra is None:
                raise
            raise MissingExtraError(
                f"This needs {name.partition('.')[0]}, which the {extra!r} extra installs. "
                f'In the checkout of MC²VAE, run: pip install ".[{extra}]"'
            ) from error
        finally:
            root.removeHandler(placeholder)
            random.setstate(generator)
            torch.set_default_dtype(dtype)
            warnings.formatwarning = formatwarning


def import_cdt() -> ModuleType:
    """Import cdt, which would crash if CUDA_VISIBLE_DEVICES were empty or held a GPU's UUID."""
    variable = "CUDA_VISIBLE_DEVICES"
    with PROCESS_SETTINGS:
        devices = os.environ.get(variable, "0")
        unreadable = not re.fullmatch(r"\d+(,\d+)*", devices)
        if unreadable:
            os.environ[variable] = "[]"
        try:
            return import_toolkit("cdt", extra="cdt")
        finally:
            if unreadable:
                os.environ[variable] = devices


def with_globals(function: Callable[..., Any], **replacements: Any) -> Callable[..., Any]:
    """Return a copy of `function` that sees `replacements` in place of those global names.

    It lets a toolkit's own code run on a private generator or logger, in any number of threads.
    """
    scope = function.__globals__ | replacements
    return FunctionType(function.__code__, scope, argdefs=function.__defaults__)
