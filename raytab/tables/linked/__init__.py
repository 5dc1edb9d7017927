"""Several tables that keys link, in which a person is a row of the root table with all the rows that hang from it."""

from raytab.tables.linked.database import NO_ROW, LinkedTables
from raytab.tables.linked.folders import LinkedSource, database_writer
from raytab.tables.linked.metadata import Metadata, MetadataSource, read_metadata
from raytab.tables.linked.reading import ReconciledLinked, read_linked
from raytab.tables.linked.structure import Link, Structure
from raytab.tables.linked.summaries import People

__all__ = [
    "NO_ROW",
    "Link",
    "LinkedSource",
    "LinkedTables",
    "Metadata",
    "MetadataSource",
    "People",
    "ReconciledLinked",
    "Structure",
    "database_writer",
    "read_linked",
    "read_metadata",
]
