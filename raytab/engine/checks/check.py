"""The outcome of one check."""

from typing import Literal

from raytab.support.settings import Record

Subject = Literal["node", "versions", "store", "input", "generator", "gpu"]
CheckStatus = Literal["ok", "warning", "problem"]


class Check(Record):
    """What one check found on one node. Unless all is well, the message says what to change."""

    subject: Subject
    status: CheckStatus
    message: str
    node: str = ""  # its address; empty for a check of the whole cluster
    node_id: str = ""  # Ray's ID, which tells apart the nodes that share an address

    def sentence(self) -> str:
        """Return the message, with the node that it is about."""
        return f"On the node {self.node}, {self.message}" if self.node else self.message
