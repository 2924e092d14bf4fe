"""Choose the reader for the settings of ``dataset=files``."""

import dataclasses
from collections.abc import Collection

from lvngsl.data.dataset import Dataset
from lvngsl.data.readers.columns import EXCEL_SUFFIXES, reject_pickle
from lvngsl.data.readers.graph_formats import read_graph_tables, read_named_arrays
from lvngsl.data.readers.named_arrays import convert_named_arrays
from lvngsl.data.readers.settings import ReaderSettings
from lvngsl.data.readers.streams import get_format_suffix
from lvngsl.data.readers.tabular import convert_graph_file, read_tables
from lvngsl.data.readers.tu import read_user_tu
from lvngsl.errors import UserError


def read_dataset(settings: ReaderSettings, changed_settings: Collection[str]) -> Dataset:
    """Raise if one of ``changed_settings``, which depart from their defaults, has no effect on the format."""
    if (path := settings.path) is None:
        return read_tables(settings)

    def require_only(*supported: str) -> None:
        if unsupported := [name for name in changed_settings if name not in supported]:
            raise UserError(f"dataset.{unsupported[0]} does not apply to {path.name}. Leave it unset.")

    if any(path.glob("raw/edge.csv*")):
        from lvngsl.data.readers.ogb_directory import read_ogb_directory  # imports pandas

        require_only("unlabelled", "objective")
        return read_ogb_directory(path, settings)
    if path.is_dir():
        require_only()
        return read_user_tu(path)
    if get_format_suffix(path) in EXCEL_SUFFIXES:
        return read_tables(dataclasses.replace(settings, path=None, nodes=path, edges=path))
    if (arrays := read_named_arrays(path)) is not None:
        require_only("label_column", "features", "ignore", "unlabelled", "objective")
        return convert_named_arrays(path, arrays, settings)
    if tables := read_graph_tables(path, settings.encoding):
        require_only(*set(changed_settings) - {"id_column", "source_column", "target_column"})
        return convert_graph_file(settings, *tables)
    reject_pickle(path)
    raise UserError(
        "dataset.path takes a .graphml, .gml, .gexf, .json, .npz, .mat or .xlsx file, or a TU or OGB directory, not "
        f"{path.name}. Give a table or an edge list as dataset.edges, and the labels as dataset.nodes."
    )
