"""The base class of an experiment's components: frozen dataclasses of validated settings."""

import dataclasses
import functools
from typing import Annotated, Any, ClassVar, Literal, Self, dataclass_transform

import pydantic

from lvngsl import code_digest, user_files
from lvngsl.callables import derive_label
from lvngsl.errors import SettingError, UserError, format_suggestion

Task = Literal["graph", "node"]
Fraction = Annotated[float, pydantic.Field(ge=0, le=1)]
OpenFraction = Annotated[float, pydantic.Field(gt=0, lt=1)]
DropoutRate = Annotated[float, pydantic.Field(ge=0, lt=1)]


@dataclass_transform(frozen_default=True)
def component[T](cls: type[T]) -> type[T]:
    """Turn ``cls`` into a frozen dataclass whose constructor validates names, types and ranges."""
    config = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False)
    dataclass: Any = pydantic.dataclasses.dataclass(frozen=True, config=config)(cls)
    validate, names = dataclass.__init__, [field.name for field in dataclasses.fields(dataclass)]

    @functools.wraps(validate)
    def init(self: T, *args: Any, **kwargs: Any) -> None:
        try:
            validate(self, *args, **kwargs)
        except pydantic.ValidationError as error:
            validation_error = error.errors()[0]
            if not validation_error["loc"]:  # raised by __post_init__
                raise UserError(str(validation_error["ctx"]["error"])) from None
            raise SettingError(cls.__name__, _format_error(validation_error, names)) from None
        for name in names:  # NumPy and the result files hold 64-bit integers
            if isinstance(value := getattr(self, name), int) and abs(value) >= 2**63:
                raise SettingError(cls.__name__, f"{name}={value} is too large. Use an integer below 2**63.")

    dataclass.__init__ = init
    return dataclass


def _format_error(validation_error: Any, names: list[str]) -> str:
    location = validation_error["loc"][0]
    name = names[location] if isinstance(location, int) and location < len(names) else location
    if validation_error["type"] == "unexpected_keyword_argument":
        return f"{name} is not a setting. {format_suggestion(name, names)}"
    if validation_error["type"] == "missing":
        return f"{name} is required."
    return f"{name}={validation_error['input']!r} is not valid. {validation_error['msg']}."


@component
class Component:
    """A dataset, split, attack, rewiring, model or trainer. Its fields are its settings."""

    version: ClassVar[int] = 1
    """Increment it when the same settings would give another result, so that stored results are not reused."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        """Keep a user's subclass from inheriting the name of the built-in method that it extends."""
        super().__init_subclass__(**kwargs)
        owner = next(base for base in cls.__mro__ if "name" in vars(base))
        if cls.get_user_code is not Component.get_user_code:  # An adapter is named after the code that it wraps.
            return
        if owner is not Component and code_digest.is_built_in(owner) and not code_digest.is_built_in(cls):
            cls.name = Component.name  # type: ignore[method-assign]

    @property
    def name(self) -> str:
        """The label in tables, which is also the name of the YAML file."""
        cls = type(self)
        built_in_names = [base.__name__ for base in cls.__mro__ if code_digest.is_built_in(base)]
        is_ambiguous = cls.__name__ in built_in_names and not code_digest.is_built_in(cls)
        return f"user_{derive_label(cls)}" if is_ambiguous else derive_label(cls)

    def rename(self, name: str) -> Self:
        """Return a copy of a user's method that has ``name``, unless its class defines a name of its own."""
        cls: Any = type(self)
        if cls.name is not Component.name or self.name == name:
            return self
        # A subclass, because the name must survive ``dataclasses.replace`` without being a setting.
        subclass = type(cls)(cls.__name__, (cls,), {"name": name, "__module__": cls.__module__, "_renamed_class": cls})
        return subclass(**self._get_fields())

    def settings(self) -> dict[str, Any]:
        """Return all that can change a result: the name, the fields and the version."""
        if self.get_user_code() is None:
            return {"name": self.name, **self._get_fields(), "version": self.version}
        fields = code_digest.to_json_value(self._get_fields())
        return {"name": self.name, **fields, "version": f"{self.version}+{self.code_digest}"}

    def get_user_code(self) -> Any:
        """Return the code from outside lvngsl that this component runs, or None. Its digest is added to ``version``."""
        return None if code_digest.is_built_in(type(self)) else vars(type(self)).get("_renamed_class", type(self))

    @functools.cached_property
    def code_snapshot(self) -> code_digest.CodeSnapshot:
        """The user code, with a digest that also covers the files and directories that the settings name."""
        digest, sources = code_digest.register_and_snapshot(self.get_user_code())
        path_digests = user_files.digest_named_paths(self._get_fields())
        return code_digest.CodeSnapshot("+".join([digest, *path_digests]), sources)

    @property
    def code_digest(self) -> str:
        return self.code_snapshot.digest

    def _get_fields(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def for_task(self, task: Task) -> Self:
        """Return a copy with the defaults of ``task`` instead of None. Raise if ``task`` is not supported."""
        return self

    def fill_defaults(self, **defaults: Any) -> Self:
        missing = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        return dataclasses.replace(self, **missing)
