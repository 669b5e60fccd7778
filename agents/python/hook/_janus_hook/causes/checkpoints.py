"""Saving a checkpoint."""

from __future__ import annotations

import _io
import sys

from _janus_hook.causes.timing import around, begin, follow, replace, time_calls

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from _janus_hook.causes.timing import End

_DISTRIBUTED = "torch.distributed.checkpoint"

# The module that defines it, its path there, and the range's name.
_SAVERS = (
    (f"{_DISTRIBUTED}.state_dict_saver", "save", f"{_DISTRIBUTED}.save"),
    (f"{_DISTRIBUTED}.state_dict_saver", "async_save", f"{_DISTRIBUTED}.async_save"),
    ("safetensors.torch", "save_file", "safetensors.save_file"),
    ("safetensors.numpy", "save_file", "safetensors.save_file"),
    ("transformers.trainer", "Trainer._save_checkpoint", "Trainer.save_checkpoint"),
    ("transformers.trainer", "Trainer.save_model", "Trainer.save_model"),
    ("lightning.pytorch.trainer.trainer", "Trainer.save_checkpoint", "Trainer.save_checkpoint"),
    ("pytorch_lightning.trainer.trainer", "Trainer.save_checkpoint", "Trainer.save_checkpoint"),
    ("lightning.fabric.fabric", "Fabric.save", "Fabric.save"),
)


def install() -> None:
    follow("torch.serialization", "Checkpoints", _follow_torch_save)
    for saver in _SAVERS:
        _follow_saver(*saver)


def _follow_saver(module: str, path: str, name: str) -> None:
    owner, _, function = path.rpartition(".")

    def wrap(imported: Any) -> None:
        time_calls(getattr(imported, owner) if owner else imported, function, "checkpoint", name)

    follow(module, "Checkpoints", wrap)


def _follow_torch_save(serialization: Any) -> None:
    original, torch = serialization.save, sys.modules["torch"]
    timed = around(serialization, "save", _before_torch_save)
    if vars(torch).get("save") is original:
        replace(torch, "save", timed)


def _before_torch_save(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> End | None:
    # Pickling a tensor, as for another rank, saves it to memory.
    target = arguments[1] if len(arguments) > 1 else keywords.get("f")
    return None if isinstance(target, _io.BytesIO) else begin("checkpoint", "torch.save")
