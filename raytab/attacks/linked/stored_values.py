"""The `stored_values` attack on each table of a saved ClavaDDPM."""

from typing import cast

import numpy as np

from raytab.attacks.base import Attack
from raytab.attacks.evidence import Encoding, Evidence, Knowledge, Release
from raytab.attacks.linked.evidence import database_of
from raytab.attacks.stored_values import StoredValues
from raytab.generators.clavaddpm import LinkedModel
from raytab.generators.clavaddpm.labels import Part
from raytab.generators.tabddpm import TabDDPM
from raytab.tables.linked import NO_ROW
from raytab.tables.linked.views import lookup_tables, references


class LinkedStoredValues(Attack):
    """A person gets the credit of all their rows. One with a row that the model rules out cannot be a member."""

    needs = ("weights", "encoding", "linked")

    def score(self, evidence: Evidence) -> np.ndarray:
        model = cast(LinkedModel, evidence.target.linked_model)
        database = database_of(evidence.candidates)
        structure = database.structure
        credit = np.zeros(len(database))
        ruled_out = np.zeros(len(database), dtype=bool)
        lookups = lookup_tables(database)
        for table in (*structure.owned, *structure.shared):
            schema = model.clustering.layout.schemas[table]
            person, rows = references(database, table)
            person, rows = person[person != NO_ROW], rows[person != NO_ROW]
            if table in lookups or not (schema.features and len(rows)):
                continue
            knots = cast(TabDDPM, model.networks[Part(table)]).codec.quantiles.knots
            known = Knowledge(encoding=Encoding(schema, knots, model.clustering.rows[table]))
            target = Release(table, database.tables[table].take(rows), None, None)
            scores = StoredValues().score(Evidence(target, evidence.seed, known))
            credit += np.bincount(person, scores, minlength=len(database))
            ruled_out[person[scores < 0]] = True
        return np.where(ruled_out, -1, credit)
