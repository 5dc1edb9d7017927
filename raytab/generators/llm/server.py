"""A client for an OpenAI-compatible server. Its errors may quote the prompt or key, so their text is never shown."""

import os
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import openai

from raytab.generators.llm.recipe import LLMRecipe
from raytab.support.errors import RunError

_REMEDIES = {
    400: "The prompt may be too long (lower generator.batch_size), or generator.reply_format unsupported.",
    401: "Check the key in the variable that generator.key_variable names.",
    403: "Check that the key may use generator.model.",
    404: "Check generator.url and generator.model.",
    429: "It is over its rate limit or quota. Run the same command later to go on.",
}


@dataclass(frozen=True)
class Answer:
    """The text of a reply, and whether it ended at the length limit."""

    text: str = ""
    cut_off: bool = False


class _Client(openai.OpenAI):
    """The SDK's client, but one that sends what the environment holds only to the server that it is meant for.

    The SDK would send OPENAI_CUSTOM_HEADERS, which can hold a key, and OPENAI_ORG_ID and OPENAI_PROJECT_ID to any.
    """

    @property
    def default_headers(self) -> dict[str, Any]:
        origin = _origin(str(self.base_url))
        is_openai = re.fullmatch(r"https://(\w+\.)?api\.openai\.com", origin)
        configured = os.environ.get("OPENAI_BASE_URL")
        is_configured = origin == _origin(configured) if configured else is_openai
        if is_configured:
            return super().default_headers
        headers = {
            "Accept": "application/json",
            "Authorization": f"Bearer {self.api_key}",
            "Content-Type": "application/json",
            "User-Agent": self.user_agent,
        }
        if is_openai:  # the custom headers are for another server, but the account is OpenAI's
            account = {"OpenAI-Organization": self.organization, "OpenAI-Project": self.project}
            headers |= {name: value for name, value in account.items() if value}
        return headers


def _origin(url: str) -> str:
    """Return the scheme, host and port of `url`, without the port if it is the usual one."""
    scheme, address, *_ = urlsplit(url.lower())
    return f"{scheme}://{address}".removesuffix(":443" if scheme == "https" else ":80")


class Server:
    """A connection to the server that a recipe names. Threads can share it."""

    def __init__(self, recipe: LLMRecipe) -> None:
        self.recipe = recipe
        self.client = _Client(
            base_url=recipe.url,
            api_key=recipe.key() or "none",  # given None, the SDK would send OPENAI_API_KEY to any server
            max_retries=recipe.retries,
            timeout=recipe.timeout,
            # A redirect, or a proxy from the environment, would take rows to a host that nobody allowed.
            http_client=openai.DefaultHttpxClient(follow_redirects=False, trust_env=not recipe.on_loopback),
        )

    def close(self) -> None:
        """Close the connection."""
        self.client.close()

    def ask(self, messages: Any, response_format: Any, seed: int) -> Answer:
        """Send one chat request, and return the reply.

        Its text is empty if the model refused or the answer is not a completion. If the server cannot be reached or
        answers with an error, this raises `RunError` with a remedy.
        """
        recipe = self.recipe
        try:
            response = self.client.chat.completions.with_raw_response.create(
                model=recipe.model,
                messages=messages,
                response_format=response_format,
                temperature=recipe.temperature,
                max_completion_tokens=recipe.max_tokens or openai.omit,
                seed=seed,
            )
        except openai.APIStatusError as error:
            if error.code == "json_validate_failed":  # how Groq reports a reply that is not JSON
                return Answer(cut_off="max completion tokens reached" in str(error.body))
            remedy = _REMEDIES.get(error.status_code, "Check generator.url, and the server's own log.")
            if error.code in ("model_not_found", "model_decommissioned"):
                remedy = "It does not serve generator.model, which may have been retired. Name another."
            raise RunError(f"{recipe.url} answered with HTTP {error.status_code}. {remedy}") from None
        except openai.APITimeoutError:
            raise RunError(f"{recipe.url} gave no reply in {recipe.timeout:g} s. Raise generator.timeout.") from None
        except openai.APIConnectionError:
            raise RunError(f"cannot reach {recipe.url}. Start the server, or set generator.url.") from None
        try:
            choice = response.http_response.json()["choices"][0]
            return Answer(str(choice["message"].get("content") or ""), choice.get("finish_reason") == "length")
        except (ValueError, LookupError, TypeError, AttributeError):
            return Answer()
