import dataclasses
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

from lvngsl.callables import derive_label, import_target
from lvngsl.component import Component
from lvngsl.plugins.directories import is_built_in_option


class Adapter(Component):
    """A mixin for a component that has the field ``label``, and the field that ``target_field`` names."""

    target_field: ClassVar[str]
    """The field that holds the user's code, or its dotted path."""
    if TYPE_CHECKING:  # At run time, pydantic would make it the first field.
        label: str | None

    @cached_property
    def target(self) -> Any:
        return import_target(getattr(self, self.target_field))

    def get_user_code(self) -> Any:
        return self.target

    @property
    def name(self) -> str:
        name = derive_label(getattr(self, self.target_field))
        is_ambiguous = is_built_in_option("model", name) or is_built_in_option("rewiring", name)
        return self.label or (f"pyg_{name}" if is_ambiguous else name)

    def rename(self, name: str) -> Self:
        """Return a copy labelled ``name``, unless it has a label or wraps a library's code, whose name is known."""
        if self.label or not self.code_snapshot.sources:
            return self
        return dataclasses.replace(self, label=name)  # type: ignore[call-arg]

    def _get_fields(self) -> dict[str, Any]:
        fields = super()._get_fields()
        return {name: value for name, value in fields.items() if name not in (self.target_field, "label")}
