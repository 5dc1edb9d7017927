"""Which tables a database has, how keys link them, and which of them belong to people."""

from raytab.support.settings import Settings


class Link(Settings):
    """A foreign key: the `foreign_key` columns of a `child` row name the `parent` row that has that `parent_key`."""

    parent: str
    child: str
    parent_key: tuple[str, ...]
    foreign_key: tuple[str, ...]

    @property
    def name(self) -> str:
        """The link as messages and results name it, such as `visit.patient_id → patient`."""
        return f"{self.child}.{'+'.join(self.foreign_key)} → {self.parent}"


class Structure(Settings):
    """The tables and links of a database, without its columns or rows. It has no cycle."""

    tables: tuple[str, ...]  # every parent before its children
    primary_keys: dict[str, tuple[str, ...]]  # by table; empty if it has none
    links: tuple[Link, ...]
    root: str  # the table that has one row for each person

    def links_from(self, child: str) -> list[Link]:
        """Return the links from a table up to its parents."""
        return [link for link in self.links if link.child == child]

    def links_to(self, parent: str) -> list[Link]:
        """Return the links to a table from its children."""
        return [link for link in self.links if link.parent == parent]

    @property
    def owned(self) -> list[str]:
        """The root and the tables that hang from it, at any depth. Each of their rows belongs to a person."""
        owned = [self.root]
        for table in self.tables:
            if any(link.parent in owned for link in self.links_from(table)):
                owned.append(table)
        return owned

    @property
    def shared(self) -> list[str]:
        """The tables that people's rows refer to, directly or not, and that do not hang from the root."""
        owned = self.owned
        reached = set(owned)
        for table in reversed(self.tables):
            if any(link.child in reached for link in self.links_to(table)):
                reached.add(table)
        return [table for table in self.tables if table in reached and table not in owned]

    @property
    def detached(self) -> list[str]:
        """The remaining tables, whose rows belong to no person and supply no person's columns."""
        attached = {*self.owned, *self.shared}
        return [table for table in self.tables if table not in attached]
