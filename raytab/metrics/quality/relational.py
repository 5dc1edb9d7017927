"""How well a synthetic database keeps the links between its tables. Definitions follow SDMetrics and ClavaDDPM."""

import itertools
from collections.abc import Iterable, Sequence
from statistics import fmean

import numpy as np

from raytab.metrics.quality import fidelity
from raytab.metrics.quality.summary import fidelity_rows
from raytab.support.seeds import derive_rng
from raytab.support.settings import Record
from raytab.tables import Schema, Table
from raytab.tables.linked import NO_ROW, Link, LinkedTables
from raytab.tables.linked.keys import Keys
from raytab.tables.linked.views import ancestors


class LinkQuality(Record):
    """The quality of one link. Each figure is 1 at best."""

    cardinality: float  # 1 minus the KS statistic between the numbers of children for each parent, zeros included
    counts_in_range: float  # the share of synthetic parents whose number of children is within the real range
    valid_keys: float  # the share of synthetic child rows that are not orphans
    trends: float | None  # the mean similarity of pairs of a child's column and a parent's; None if there is no pair


class RelationalQuality(Record):
    """The quality of a synthetic database, beyond that of each table alone."""

    cardinality: float  # the mean over links
    cross_table_trends: float | None  # the mean over links
    distant_trends: float | None  # the same for tables that are two or more links apart
    valid_keys: bool  # whether no primary key repeats and no row is an orphan
    repeated_keys: dict[str, int]  # by table, the rows whose primary key an earlier row has
    links: dict[str, LinkQuality]  # by the link's name
    shapes: dict[str, float]  # by table: 1 minus the mean distance between marginals


def measure_relational_quality(
    real: LinkedTables, synthetic: LinkedTables, keys: Keys | None = None, seed: int = 0
) -> RelationalQuality:
    """Compare a synthetic database with the real one. `keys` has the faults in the files that it was read from."""
    keys = keys or Keys()
    trends = {
        (table, link): _trends(real, synthetic, table, link.parent, (ours, theirs), seed)
        for table in real.structure.tables
        for (link, ours), (_, theirs) in zip(_paths(real, table), _paths(synthetic, table), strict=True)
    }
    links = {
        link.name: _link_quality(real, synthetic, link, keys.orphans.get(link, 0), trends[link.child, link])
        for link in real.structure.links
    }
    return RelationalQuality(
        cardinality=fmean(link.cardinality for link in links.values()),
        cross_table_trends=_mean(link.trends for link in links.values()),
        distant_trends=_mean(figure for (table, link), figure in trends.items() if link.child != table),
        valid_keys=not (keys.orphans or keys.repeated),
        repeated_keys=keys.repeated,
        links=links,
        shapes={name: _shape(rows, synthetic.tables[name]) for name, rows in real.tables.items() if rows.values.size},
    )


def _paths(database: LinkedTables, table: str) -> list[tuple[Link, np.ndarray]]:
    """Return the last link on the way to each ancestor of a table, and each row's row in that ancestor."""
    found = {link: rows for _, link, rows in ancestors(database, table)}
    return list((found | {link: database.parents[link] for link in database.structure.links_from(table)}).items())


def _link_quality(
    real: LinkedTables, synthetic: LinkedTables, link: Link, orphans: int, trends: float | None
) -> LinkQuality:
    ours, theirs = real.child_counts(link), synthetic.child_counts(link)
    in_range = (ours.min() <= theirs) & (theirs <= ours.max()) if len(ours) else theirs == 0
    return LinkQuality(
        cardinality=1 - fidelity.ks_statistic(ours, theirs),
        counts_in_range=in_range.mean() if len(theirs) else 1,
        valid_keys=1 - orphans / max(len(synthetic.tables[link.child]), 1),
        trends=trends,
    )


def _trends(
    real: LinkedTables, synthetic: LinkedTables, table: str, ancestor: str, rows: Sequence[np.ndarray], seed: int
) -> float | None:
    """Compare each pair of a column of `table` and one of `ancestor`. `rows` joins the two in each database."""
    own, inherited = (real.tables[name].schema.features for name in (table, ancestor))
    if not (own and inherited):
        return None
    schema = Schema(columns=(*own, *inherited))
    joined = []
    for database, above in zip((real, synthetic), rows, strict=True):
        linked = np.flatnonzero(above != NO_ROW)
        chosen = derive_rng(seed, "trends").permutation(linked)[: fidelity_rows(schema)]
        values = database.tables[table].values[chosen], database.tables[ancestor].values[above[chosen]]
        joined.append(Table(schema, np.hstack(values)))
    if not (len(joined[0]) and len(joined[1])):
        return 0.0 if len(joined[0]) else None
    pairs = itertools.product(range(len(own)), range(len(own), len(schema.columns)))
    return fidelity.pair_trend_similarity(joined[0], joined[1], pairs)


def _shape(real: Table, synthetic: Table) -> float:
    return float(1 - fidelity.column_distances(real, synthetic).mean()) if len(synthetic) else 0.0


def _mean(figures: Iterable[float | None]) -> float | None:
    present = [figure for figure in figures if figure is not None]
    return fmean(present) if present else None
