"""Imported at start-up by the documentation's examples. Limits every experiment to two splits of two epochs."""

import dataclasses
import importlib.machinery
import sys
from typing import Any

_LIMIT = 2


def _patch_plan(plan_type: Any) -> None:
    resolve_defaults = plan_type.resolve_defaults

    def resolve_and_shrink(self: Any) -> Any:
        plan = resolve_defaults(self)
        split = dataclasses.replace(plan.split, count=min(plan.split.count, _LIMIT))
        train = dataclasses.replace(plan.train, max_epochs=min(plan.train.max_epochs, _LIMIT))
        return dataclasses.replace(plan, split=split, train=train)

    plan_type.resolve_defaults = resolve_and_shrink


class _ShrinkOnImport(importlib.machinery.SourceFileLoader):
    """Importing the plan at start-up would cost every command the import of torch."""

    @classmethod
    def find_spec(cls, name: str, path: Any, target: Any = None) -> Any:
        if name == "lvngsl.experiment.plan" and (spec := importlib.machinery.PathFinder.find_spec(name, path)):
            spec.loader = cls(name, str(spec.origin))
            return spec
        return None

    def exec_module(self, module: Any) -> None:
        super().exec_module(module)
        _patch_plan(module.Plan)


sys.meta_path.insert(0, _ShrinkOnImport)
