"""A cached property that threads can use."""

import functools
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property(functools.cached_property):
        """`functools.cached_property` as Python 3.12 has it, without a lock. Two threads may both compute the value.

        In 3.11 all instances share one lock for each property, so properties that read each other can deadlock.
        """

        def __get__(self, instance: object, owner: type | None = None) -> object:
            if instance is None:
                return self
            return vars(instance).setdefault(self.attrname, self.func(instance))


__all__ = ["cached_property"]
