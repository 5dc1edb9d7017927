"""A client for an OpenAI-compatible server. Its errors may quote the prompt or key, so their text is never shown."""

from typing import Any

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


class Server:
    """A connection to the server that a recipe names. Threads can share it."""

    def __init__(self, recipe: LLMRecipe) -> None:
        self.recipe = recipe
        self.client = openai.OpenAI(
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

    def ask(self, messages: Any, response_format: Any, seed: int) -> str:
        """Send one chat request, and return the text of the reply.

        The text is empty if the model refused or the answer is not a completion. If the server cannot be reached or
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
                return ""
            remedy = _REMEDIES.get(error.status_code, "Check generator.url, and the server's own log.")
            raise RunError(f"{recipe.url} answered with HTTP {error.status_code}. {remedy}") from None
        except openai.APITimeoutError:
            raise RunError(f"{recipe.url} gave no reply in {recipe.timeout:g} s. Raise generator.timeout.") from None
        except openai.APIConnectionError:
            raise RunError(f"cannot reach {recipe.url}. Start the server, or set generator.url.") from None
        try:
            return str(response.http_response.json()["choices"][0]["message"]["content"] or "")
        except (ValueError, LookupError, TypeError):
            return ""
