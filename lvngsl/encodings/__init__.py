"""Structural and positional encodings, which add columns to the node features before any rewiring."""

from lvngsl.encodings.base import Encoding, NoEncoding
from lvngsl.encodings.degree import Degree
from lvngsl.encodings.lappe import LapPE
from lvngsl.encodings.rwse import RWSE

__all__ = ["RWSE", "Degree", "Encoding", "LapPE", "NoEncoding"]
