"""The names that papers print for methods and datasets, and the file of ``--names``."""

from pathlib import Path

import pandas as pd
import yaml

from lvngsl.errors import UserError
from lvngsl.store.results import LABEL_GROUPS

# The name of each option is its printed name in lower case, with underscores for hyphens and spaces.
_REGULAR_NAMES = (
    "APPNP, FastGCN, GAT, GatedGCN, GATv2, GCN, GEN, Geom-GCN, GIN, GINE, IDGL, LASER-GCN, LDS, MLP, SGC, "
    "BORF, CGP, ComFy, DIGL, EGP, FoSR, GTR, LASER, LVN, PANDA, SDRF, degree features, last-layer FA, virtual node, "
    "Actor, Amazon-ratings, Bottleneck, Chameleon, Chameleon-filtered, CiteSeer, COLLAB, Cora, Cornell, ENZYMES, "
    "IMDB-BINARY, Karate, Minesweeper, MUTAG, NCI1, Peptides-func, Peptides-struct, Photo, PROTEINS, PubMed, "
    "Questions, REDDIT-BINARY, Roman-empire, Squirrel, Squirrel-filtered, Texas, Tolokers, Wisconsin"
)
PRINTED_NAMES = {name.lower().replace("-", "_").replace(" ", "_"): name for name in _REGULAR_NAMES.split(", ")} | {
    "cheb": "ChebNet",
    "drop_edge": "DropEdge",
    "lvn_directed": "directed LVN",
    "molbace": "ogbg-molbace",
    "molesol": "ogbg-molesol",
    "molhiv": "ogbg-molhiv",
    "prognn": "Pro-GNN",
    "proxy_add": "ProxyAdd",
    "proxy_delete": "ProxyDelete",
    "rgcn": "R-GCN",
    "rgin": "R-GIN",
    "ring_transfer": "RingTransfer",
    "sage": "GraphSAGE",
    "tree_match": "TreeMatch",
    "vngsl": "VN-GSL",
}


def build_printed_names(frame: pd.DataFrame, path: Path | None) -> dict[str, str]:
    """Return the built-in names, overridden by those in the YAML file ``path``."""
    # A user's dataset named MUTAG must not share a column with the built-in mutag.
    stored_names = {name for group in LABEL_GROUPS for name in frame[group].unique()}
    names = {key: name for key, name in PRINTED_NAMES.items() if name not in stored_names}
    return names | (_read_names(path) if path else {})


def _read_names(path: Path) -> dict[str, str]:
    hint = "Write one name per line, as in 'hub_clique: HubClique', and quote text with special characters."
    try:
        names = yaml.load(path.read_bytes(), yaml.BaseLoader)  # keeps 2024 and no as text
    except OSError as error:
        raise UserError(f"Cannot read --names {path}: {error.strerror}.") from None
    except yaml.YAMLError as error:
        raise UserError(f"--names {path} is not valid YAML: {' '.join(str(error).split())}. {hint}") from None
    if not isinstance(names, dict) or not all(isinstance(name, str) and name for name in names.values()):
        raise UserError(f"--names {path} must map each name to non-empty text. {hint}")
    return names
