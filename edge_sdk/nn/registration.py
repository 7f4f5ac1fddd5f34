"""Teach the installed Ultralytics our blocks, in this process only: none of its files change."""

from collections.abc import Callable
from functools import cache, partial, partialmethod
from pathlib import Path
from typing import Any

from edge_sdk.core.offline import require_ultralytics
from edge_sdk.nn.eva import EVABlock
from edge_sdk.nn.focus import Focus
from edge_sdk.nn.model_yaml import mark_as_built, parse_model

MODELS = Path(__file__).with_name("models")


@cache
def register() -> None:
    """Let model YAMLs name our blocks, and let `YOLO("yolo26n-eva.yaml")` find the YAMLs that ship here."""
    tasks: Any = require_ultralytics("ultralytics.nn.tasks")
    tasks.parse_model = partial(parse_model, tasks.parse_model)
    tasks.check_yaml = partial(_find_yaml, tasks.check_yaml)
    tasks.BaseModel.load = partialmethod(_load_pretrained, tasks.BaseModel.load)
    tasks.BaseModel.__setstate__ = partialmethod(_restore, tasks.BaseModel.__setstate__)
    callbacks = require_ultralytics("ultralytics.utils.callbacks.base").default_callbacks
    callbacks["on_pretrain_routine_start"].append(_RegisterInWorkers())


def freeze_gates_for(epochs: int) -> Callable[[Any], None]:
    """An `on_train_epoch_start` callback that holds the EVA gates still for the first `epochs` epochs."""

    def hold_or_release(trainer: Any) -> None:
        for module in trainer.model.modules():
            if isinstance(module, EVABlock):
                module.warming_up = trainer.epoch < epochs

    return hold_or_release


def _find_yaml(stock_search: Callable[..., str], file: str | Path, *args: Any, **kwargs: Any) -> str:
    shipped = not Path(file).exists() and (MODELS / file).is_file()
    return stock_search(MODELS / file if shipped else file, *args, **kwargs)


def _load_pretrained(model: Any, stock_load: Callable[..., None], weights: Any, *args: Any, **kwargs: Any) -> None:
    """Load what matches by name and shape, then carry a stride-2 stem over into a Focus, which can equal it."""
    stock_load(model, weights, *args, **kwargs)
    source = (weights.get("ema") or weights["model"]) if isinstance(weights, dict) else weights
    if type(model.model[0]) is Focus and hasattr(source, "yaml") and hasattr(source.model[0], "bn"):
        model.model[0].imitate(source.model[0].conv, source.model[0].bn)


def _restore(model: Any, stock_restore: Callable[..., None], state: dict[str, Any]) -> None:
    """Training from a checkpoint builds its YAML again, which must give the network that the weights belong to."""
    stock_restore(model, state)
    if isinstance(state.get("yaml"), dict):
        model.yaml = mark_as_built(model.yaml)


class _RegisterInWorkers:
    """Multi-GPU training starts new processes and pickles the callbacks to them. Unpickling this one registers."""

    def __call__(self, _trainer: object) -> None:
        pass

    def __reduce__(self) -> tuple[Callable[[], "_RegisterInWorkers"], tuple[()]]:
        return _registered, ()


def _registered() -> _RegisterInWorkers:
    register()
    return _RegisterInWorkers()
