"""Reading tables into one schema, and encoding and splitting them."""

from raytab.tables.io.reconcile import Reconciled, read_tables
from raytab.tables.options import TableOptions
from raytab.tables.table import Column, Schema, Table

__all__ = ["Column", "Reconciled", "Schema", "Table", "TableOptions", "read_tables"]
