"""A log: named columns cut into episodes and transitions."""

from loopfit.log.log import Log
from loopfit.log.table import Table

__all__ = ["Log", "Table"]
