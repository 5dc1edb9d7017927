"""The LLM generator's settings, and where real rows may be sent."""

import ipaddress
import os
import re
from collections.abc import Mapping
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator, model_validator

from raytab.generators.base import Recipe
from raytab.generators.extras import require_extra
from raytab.support.errors import InputError
from raytab.tables import Schema

# Groq retires its models, so its preset names none.
_GROQ = {"url": "https://api.groq.com/openai/v1", "key_variable": "GROQ_API_KEY", "reply_format": "json_object"}
PRESETS = {
    "gpt-4o-mini": {
        "url": "https://api.openai.com/v1",
        "model": "gpt-4o-mini",
        "key_variable": "OPENAI_API_KEY",
        "reply_format": "json_schema",
    },
    "groq": _GROQ,
    # Groq has retired this model. The preset stays for released job files, whose samples a store may hold.
    "llama-3.3-70b": _GROQ | {"model": "llama-3.3-70b-versatile"},
}


class LLMRecipe(Recipe):
    """Which server and model to ask, and how. A `preset` supplies defaults for a hosted service."""

    # These can be changed for a busy server without losing the batches that were already paid for.
    not_in_key = frozenset({"concurrency", "timeout"})
    name: str = "llm"
    preset: Literal["gpt-4o-mini", "groq", "llama-3.3-70b"] | None = None
    url: str = "http://127.0.0.1:8080/v1"  # where llama-server listens unless told otherwise
    model: str = "default"
    key_variable: str | None = Field(None, pattern=r"^[A-Z_][A-Z0-9_]*$")  # its name, never the key itself
    allow_remote: bool = False
    reply_format: Literal["json_schema", "json_object"] = "json_schema"
    dataset: str = "records"  # what the prompt calls the table
    batch_size: PositiveInt = 32  # real rows in a prompt, and new rows asked of it
    temperature: float = Field(1.0, ge=0, le=2)
    summary_statistics: bool = True
    max_tokens: PositiveInt | None = None
    retries: NonNegativeInt = 5  # after an invalid reply, and again after a busy or silent server
    concurrency: int = Field(4, ge=1, le=64)
    timeout: PositiveFloat = 600.0  # seconds for one reply

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        preset = str(given.get("preset"))
        if preset == "groq" and "model" not in given:
            raise ValueError("the preset groq names no model. Set generator.model to one that Groq serves")
        return {**PRESETS.get(preset, {}), **given}

    @field_validator("url")
    @classmethod
    def _plain_url(cls, url: str) -> str:
        # The pattern is narrow, because every parser must find the same host in the URL, and it goes into stored files.
        if not re.fullmatch(r"https?://([\w.-]+|\[[\da-fA-F:.]+\])(:\d{1,5})?(/[\w.~/-]*)?", url, re.ASCII):
            raise ValueError("must look like http://127.0.0.1:8080/v1, with no password and no query")
        urlsplit(url).port  # noqa: B018 (raises if the port or an IPv6 address is invalid)
        return url

    @property
    def host(self) -> str:
        """The host that `url` names."""
        return urlsplit(self.url).hostname or ""

    @property
    def on_loopback(self) -> bool:
        """Whether the server is on this machine, so that the prompts do not leave it."""
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def key(self) -> str | None:
        """Return the API key from the variable that `key_variable` names, or None if it names none.

        No other variable is read, so that no server gets a key that is meant for another.
        """
        if self.key_variable is None:
            return None
        key = os.environ.get(self.key_variable, "").strip()
        if not re.fullmatch(r"[!-~]+", key):  # printable ASCII, which is safe in a header
            raise InputError(f"set the environment variable {self.key_variable} to your key for {self.host}")
        return key

    def check(self, schema: Schema) -> None:
        """Raise `InputError` if rows would leave this machine without permission, or the SDK or key is missing."""
        if not (self.on_loopback or self.allow_remote):
            raise InputError(
                f"the llm generator puts real training rows in its prompts, and {self.host} is not this "
                "machine: whoever runs it could read and keep them. If the rows may go there, set "
                "generator.allow_remote to true."
            )
        require_extra("llm", "openai")
        self.key()
