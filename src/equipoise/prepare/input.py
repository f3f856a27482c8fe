"""Reading a study's table: the columns that its analyses name."""

from equipoise.spec.model import Spec
from equipoise.tables.read import Source, read_table
from equipoise.tables.table import Table


def read_input(source: Source, spec: Spec) -> Table:
    return read_table(source, spec)
