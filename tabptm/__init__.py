"""Classify or regress on any table with one small pre-trained network."""

__version__ = "0.1.0"

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tabptm.commands.evaluation import evaluate
    from tabptm.estimators.classification import TabPTMClassifier
    from tabptm.training.finetuning import finetune
    from tabptm.estimators.loading import load
    from tabptm.pretraining import pretrain
    from tabptm.regression import TabPTMRegressor
    from tabptm.estimators.features import MetaRepresentation

__all__ = [
    "MetaRepresentation",
    "TabPTMClassifier",
    "TabPTMRegressor",
    "evaluate",
    "finetune",
    "load",
    "pretrain",
]

# Each name is imported on first use, so that `tabptm --help` does not wait for PyTorch.
_MODULES = {
    "MetaRepresentation": "estimators.features",
    "TabPTMClassifier": "estimators.classification",
    "TabPTMRegressor": "regression",
    "evaluate": "commands.evaluation",
    "finetune": "training.finetuning",
    "load": "estimators.loading",
    "pretrain": "pretraining",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'tabptm' has no attribute {name!r}")
    return getattr(import_module(f"tabptm.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
