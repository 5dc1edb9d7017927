"""Recipes that depend on files, whose content must therefore be part of the model's key."""

import hashlib
from abc import abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from raytab.generators.base import Recipe


class FingerprintedRecipe(Recipe):
    """A recipe that includes a digest of its files, so that editing one gives its models new keys."""

    fingerprint: str = ""  # always computed, so that a recorded job cannot carry a stale one

    @abstractmethod
    def files(self) -> Iterable[Path]:
        """Return the files whose content affects the model."""

    @model_validator(mode="after")
    def _take_fingerprint(self) -> Self:
        digest = hashlib.sha256()
        for path in self.files():
            try:
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
            except OSError as error:
                raise ValueError(f"cannot read {path}: {error.strerror}") from None
        object.__setattr__(self, "fingerprint", digest.hexdigest()[:32])  # the recipe is frozen
        return self


class ExternalRecipe(FingerprintedRecipe):
    """The recipe of a user's program or class. Only the user knows whether it has any use for a GPU."""

    not_in_key = frozenset({"gpu"})
    # It is left out of stored recipes at its default, so that they equal those from before it existed.
    gpu: bool = Field(True, exclude_if=bool)

    def may_use_gpu(self) -> bool:
        return self.gpu
