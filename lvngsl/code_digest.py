"""Digests of user code, which enter cache and result keys, and the pickling of that code for worker processes."""

import __future__

import ast
import dataclasses
import functools
import inspect
import io
import linecache
import marshal
import os
import pickle
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import xxhash

from lvngsl import user_files
from lvngsl.errors import UserError

_CODE_TYPES = (type, FunctionType, ModuleType)


class CodeSnapshot(NamedTuple):
    digest: str
    sources: dict[str, bytes]
    """The user's source files and notebook cells, by relative path. It is empty for the code of a library."""


class _ModuleSnapshot(NamedTuple):
    digest: str
    sources: dict[str, bytes]
    data_files: set[Path]


def is_built_in(cls: type) -> bool:
    return cls.__module__.partition(".")[0] == "lvngsl"


def register_and_digest(obj: Any) -> str:
    return register_and_snapshot(obj).digest


def register_and_snapshot(obj: Any) -> CodeSnapshot:
    """Digest ``obj``, the user code that it refers to, and the files that this code imports or names.

    Also register that code for pickling by value, so that a worker runs the digested code even if it cannot import
    the file, or imported it before an edit.
    """
    import cloudpickle

    buffer = io.BytesIO()
    pickler = _CodePickler(buffer)
    try:
        pickler.dump(obj)
    except (pickle.PicklingError, TypeError) as error:
        raise UserError(f"{obj!r} holds an unpicklable object ({error}). Create that inside the method.") from error
    if not pickler.has_user_code:  # The same digest as in release 0.1, which gave 12 digits to user code too.
        return CodeSnapshot(xxhash.xxh3_64_hexdigest(buffer.getvalue())[:12], {})
    for module in pickler.user_modules:
        cloudpickle.register_pickle_by_value(module)
    cloudpickle.Pickler.dispatch_table[CodeType] = _reduce_code
    named_files = user_files.find_named_files(pickler.strings, [Path.cwd(), pickler.script_directory])
    buffer.write(_digest_data_files(pickler.data_files | named_files).encode())
    return CodeSnapshot(xxhash.xxh3_64_hexdigest(buffer.getvalue()), pickler.sources)


def _reduce_code(code: CodeType) -> tuple[Any, ...]:
    """Keep the file name for tracebacks. cloudpickle's own reducer replaces it by ``<dynamic-code>``."""
    return marshal.loads, (marshal.dumps(code),)


def differs_only_by_legacy_digest(stored: Any, current: Any) -> bool:
    """Return whether the setting ``stored`` equals ``current`` except that it has release 0.1's digests of user code.

    Those digests cannot be recomputed, because they depend on the bytecode of an older Python.
    """
    pattern = re.sub(r"(?<=\+)[0-9a-f]{16}\b", "[0-9a-f]{12}", re.escape(repr(current)))
    return re.fullmatch(pattern, repr(stored)) is not None


def to_json_value(value: Any) -> Any:
    """Return ``value`` in a form that JSON can store. Other objects become ``TYPE+DIGEST``."""
    if isinstance(value, dict):
        return {str(name): to_json_value(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_value(item) for item in value]
    is_scalar = value is None or type(value) in (str, int, float, bool)
    return value if is_scalar else f"{type(value).__name__}+{register_and_digest(value)}"


class _CodePickler(pickle.Pickler):
    """A pickler that writes the content of code instead of its name. The output is hashed, never loaded."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=5)
        self.user_modules: set[ModuleType] = set()
        self.has_user_code = False
        self.sources: dict[str, bytes] = {}
        self.data_files: set[Path] = set()
        self.strings: set[str] = set()  # Any of them may name a file.
        script = getattr(sys.modules.get("__main__"), "__file__", None)
        self.script_directory = Path(script).absolute().parent if script else Path.cwd()

    def persistent_id(self, obj: Any) -> Any:
        """Return a stable form of paths, string sets and tensors, whose pickles differ between processes."""
        if isinstance(obj, str | PurePath):
            self.strings.add(os.fspath(obj))
            if str(obj).startswith(os.sep) and PurePath(obj).is_relative_to(self.script_directory):
                return os.fsencode(PurePath(obj).relative_to(self.script_directory))
        if type(obj) in (set, frozenset) and all(type(item) is str for item in obj):
            return sorted(obj)
        if (torch := sys.modules.get("torch")) and isinstance(obj, torch.Tensor):
            content = obj.detach().cpu().to_dense().flatten().contiguous().view(torch.uint8).numpy().tobytes()
            return [str(obj.dtype), *obj.shape, content]
        return None

    def reducer_override(self, obj: Any) -> Any:
        if obj is list or obj is type:
            return NotImplemented
        parts = self._describe(obj)
        # Items are written after their list is memoised, so code may refer to itself.
        return NotImplemented if parts is None else (list, (), None, iter(parts))

    def _describe(self, obj: Any) -> list[Any] | None:
        if isinstance(obj, CodeType):
            if source := _find_source(obj, obj.co_filename):
                self.strings.update(user_files.list_strings(ast.parse(source)))
                return [source.encode()]
            constants = [sorted(map(repr, value)) if type(value) is frozenset else value for value in obj.co_consts]
            return [obj.co_code, " ".join(obj.co_names), *constants]
        if isinstance(obj, property):
            return [obj.fget]
        if isinstance(obj, functools.cached_property):
            return [obj.func]
        if not isinstance(obj, _CODE_TYPES):
            # Wrappers include static methods, Numba dispatchers and cached functions.
            is_wrapper = isinstance(obj, classmethod) or (callable(obj) and hasattr(obj, "__wrapped__"))
            return [obj.__wrapped__] if is_wrapper else None

        module_name = _get_module_name(obj)
        name = f"{module_name}.{getattr(obj, '__qualname__', '')}"
        if module_name.partition(".")[0] in {"lvngsl", *sys.stdlib_module_names}:
            return [name]
        module = sys.modules.get(module_name)
        file = getattr(module, "__file__", None)
        if module is not None and module_name != "__main__" and not file:
            return [name, None]
        if file and user_files.is_library(module_name, file):
            return [name, _digest_module(module)]
        self.has_user_code = True
        parts = [name, self._add_module(module, file) if file else None]
        if file and module_name != "__main__" and user_files.is_installed(file):
            return parts
        if isinstance(obj, FunctionType):
            if not file and (cell := "".join(linecache.getlines(obj.__code__.co_filename)).encode()):
                self.sources[f"cell_{xxhash.xxh32_hexdigest(cell)}.py"] = cell
            return parts + _describe_function(obj, with_globals=module_name == "__main__")
        return parts + (_describe_class(obj) if isinstance(obj, type) else [])

    def _add_module(self, module: Any, file: str) -> str:
        """Record the files of ``module``, and return their digest."""
        snapshot, is_installed = _snapshot_module(module), user_files.is_installed(file)
        if not is_installed and module.__name__ != "__main__":
            self.user_modules.add(module)
        if not (is_installed and self.sources):  # An installed package is copied only if it defines the method.
            self.sources |= snapshot.sources
        self.data_files |= snapshot.data_files
        return snapshot.digest


def _get_module_name(obj: Any) -> str:
    if isinstance(obj, FunctionType):
        return obj.__globals__.get("__name__", "__main__")  # A decorator copies __module__.
    return obj.__name__ if isinstance(obj, ModuleType) else obj.__module__


def _describe_function(function: FunctionType, with_globals: bool) -> list[Any]:
    """Describe ``function``. ``with_globals`` adds the values of its globals, for a notebook, which has no file."""
    names = sorted({name for code in _walk_code(function.__code__) for name in code.co_names})
    referenced = [function.__globals__[name] for name in names if name in function.__globals__]
    referenced = [value for value in referenced if with_globals or _is_code_or_constant(value)]
    closure_values = [cell.cell_contents for cell in function.__closure__ or ()]
    return [function.__code__, function.__defaults__, function.__kwdefaults__, closure_values, referenced]


def _is_code_or_constant(value: Any) -> bool:
    """A constant may differ from its file, after an assignment or an edit. A path would change with the directory."""
    is_constant = type(value) in (bool, int, float) or (type(value) is str and os.sep not in value)
    return is_constant or isinstance(value, _CODE_TYPES) or hasattr(value, "__wrapped__")


def _walk_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _walk_code(constant)


@functools.cache  # The result must not change if the file is edited while ``code`` is in use.
def _find_source(code: CodeType, filename: str) -> str | None:
    """Return the source of the function ``code`` without comments. Unlike bytecode, it is the same in every Python.

    Return None if the file or notebook cell ``filename`` does not compile to ``code``, as after ``exec`` of a string
    or an edit since the import.
    """
    linecache.checkcache(filename)
    flags = code.co_flags & __future__.annotations.compiler_flag | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    line_number = code.co_firstlineno
    try:
        tree = ast.parse("".join(linecache.getlines(filename)))
        # A notebook compiles each statement of a cell separately, which can give different bytecode.
        for unit in [tree, *(ast.Module([statement], []) for statement in tree.body)]:
            compiled = compile(unit, filename, "exec", flags, dont_inherit=True)
            candidates = [nested for nested in _walk_code(compiled) if nested.co_firstlineno == line_number]
            if code in candidates:
                break
        else:
            return None
    except SyntaxError:
        return None
    definitions = [
        ast.unparse(node)
        for node in ast.walk(unit)
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda)
        and [*getattr(node, "decorator_list", []), node][0].lineno == line_number
    ]
    # Several lambdas can start on one line.
    index = [candidate for candidate in candidates if candidate.co_name == code.co_name].index(code)
    return "\n".join([str(index), *definitions])


def _describe_class(cls: type) -> list[Any]:
    """Return the bases, members and dataclass fields, without generated members, which vary between Python versions."""
    members = [(name, value) for name, value in vars(cls).items() if name not in ("_abc_impl", "__annotate_func__")]
    user_members = [(name, value) for name, value in members if not name.startswith("__") or _is_user_function(value)]
    fields = [
        [field.name, *(value for value in (field.default, field.default_factory) if value is not dataclasses.MISSING)]
        for field in (dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ())
    ]
    return [*cls.__bases__, *user_members, *fields]


def _is_user_function(member: Any) -> bool:
    """Return whether ``member`` is a function that ``dataclasses`` did not add to its class."""
    if not isinstance(member, FunctionType):
        return False
    code = getattr(inspect.unwrap(member), "__code__", member.__code__)
    return code.co_filename != dataclasses.__file__ and not code.co_qualname.startswith("__create_fn__.")


def _cache_per_import[T](compute: Callable[[Any], T]) -> Callable[[Any], T]:
    """Cache ``compute`` until the module is reloaded, since an edit takes effect only then."""
    cache: dict[str, tuple[Any, T]] = {}

    def get_value(module: Any) -> T:
        if module.__name__ not in cache or cache[module.__name__][0] is not module.__spec__:
            cache[module.__name__] = module.__spec__, compute(module)
        return cache[module.__name__][1]

    return get_value


_digest_module = _cache_per_import(lambda module: user_files.digest_file(Path(module.__file__)))


def _digest_data_files(files: Iterable[Path]) -> str:
    return " ".join(sorted(f"{file.name!a}:{user_files.digest_file(file)}" for file in files))


@_cache_per_import
def _snapshot_module(module: Any) -> _ModuleSnapshot:
    """Digest the files that ``module`` imports or names. No absolute path enters the digest."""
    entry_file = Path(module.__file__).absolute()
    imported = user_files.find_imported_sources(entry_file)
    modules = [loaded for loaded in list(sys.modules.values()) if isinstance(loaded, ModuleType)]
    by_file = {vars(loaded).get("__file__"): loaded for loaded in modules}
    is_installed = user_files.is_installed(entry_file)
    sources, data_files = {}, set()
    for file in filter(user_files.is_readable_source, imported):
        if user_files.is_installed(file) and not is_installed:
            continue
        is_script = module.__name__ == "__main__" and file == entry_file
        if not is_script and user_files.delete_outdated_bytecode(file) and str(file) in by_file:
            raise UserError(
                f"Python loaded outdated bytecode for {file}, because an edit kept its size and modification time. "
                "Start Python again. If this message repeats, delete the __pycache__ directory beside that file."
            )
        sources[_get_relative_name(file)] = file.read_bytes()
        if not is_script:  # A script also names its outputs, so only the strings of the method itself count.
            directories = [file.parent] if is_installed else [Path.cwd(), *file.parents[:2]]
            strings = user_files.list_strings(user_files.parse_source(file))
            data_files |= user_files.find_named_files(strings, directories)
    digests = {
        file: _digest_module(by_file[str(file)]) if str(file) in by_file else user_files.digest_file(file)
        for file in user_files.expand_to_packages(imported)
    }
    code_digests = sorted(f"{_get_relative_name(file)!a}:{digest}" for file, digest in digests.items())
    # A data file may be read on import or on each call, so it is digested both here and in every snapshot of code.
    return _ModuleSnapshot(" ".join([*code_digests, _digest_data_files(data_files)]), sources, data_files)


def _get_relative_name(file: Path) -> str:
    return file.relative_to(user_files.get_import_root(file)).as_posix()
