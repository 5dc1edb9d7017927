"""Waiting out an outage of object storage.

A wrong endpoint looks like an outage. So a bucket gets the long wait only once its server has answered, either this
process or the one that sent it the work.
"""

import logging
import random
import re
import time
from collections.abc import Callable
from typing import TypeVar

from raytab.support.errors import InputError, RunError
from raytab.support.storage.base import NoAnswerError, RefusedError, UnavailableError

WAIT_SECONDS = 600
FIRST_ANSWER_SECONDS = 10
_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 5
_WARNING_SECONDS = 60  # between warnings
_GIVEN_UP_SECONDS = 60  # for so long after a wait has run out, a request gets one attempt

T = TypeVar("T")
_log = logging.getLogger("raytab")
_answered: set[str] = set()  # buckets
_given_up_at: dict[str, float] = {}  # by bucket; without it, each queued model would wait in its turn


class OutageError(RunError):
    """Object storage was unavailable for longer than the wait."""


def has_answered(uri: str) -> bool:
    """Return whether the server of the bucket in `uri` is known to have answered."""
    return _bucket_of(uri) in _answered


def note_answer(uri: str) -> None:
    """Record that the server of the bucket in `uri` has answered, so that its silence is an outage from now on."""
    _answered.add(_bucket_of(uri))


def _bucket_of(uri: str) -> str:
    """Return the URI without its path. The query stays, since it can name the server."""
    return re.sub(r"(://[^/?]*)[^?]*", r"\1", uri, count=1)


def waiting_out(request: Callable[[], T], action: str, uri: str, seconds: float) -> T:
    """Return the result of `request`, repeating it for up to `seconds` while the storage is unavailable.

    Args:
        request: One call of a `Client`.
        action: What messages say was being done to `uri`, such as "write to".
        uri: The folder or table that the request is for.
        seconds: How long to wait. With 0 there is one attempt.

    Raises:
        InputError: The request was refused, or the server has never answered.
        OutageError: The wait ran out.
    """
    bucket = _bucket_of(uri)
    began = time.monotonic()
    given_up = bucket in _given_up_at and began - _given_up_at[bucket] < _GIVEN_UP_SECONDS
    pause = _FIRST_PAUSE_SECONDS
    warned_at = None
    while True:
        try:
            result = request()
        except RefusedError as error:
            raise InputError(f"cannot {action} {uri}: {error}") from None
        except UnavailableError as error:
            if not isinstance(error, NoAnswerError):
                note_answer(uri)
            now = time.monotonic()
            limit = seconds if has_answered(uri) else min(seconds, FIRST_ANSWER_SECONDS)
            if given_up or now - began >= limit:
                raise _giving_up(error, action, uri, seconds) from None
            is_repeat = pause > _FIRST_PAUSE_SECONDS  # a single failure is routine
            if is_repeat and (warned_at is None or now - warned_at >= _WARNING_SECONDS):
                _log.warning("Cannot %s %s now (%s). Waiting up to %.0f s.", action, uri, error, began + limit - now)
                warned_at = now
            time.sleep(min(pause * random.SystemRandom().uniform(0.5, 1), began + limit - now))
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        except FileNotFoundError:
            _note_service(uri, began, warned_at)
            raise
        else:
            _note_service(uri, began, warned_at)
            return result


def _note_service(uri: str, began: float, warned_at: float | None) -> None:
    """Record that a request has been served, and say so if its wait was announced."""
    note_answer(uri)
    _given_up_at.pop(_bucket_of(uri), None)
    if warned_at is not None:
        _log.warning("%s is back after %.0f s.", uri, time.monotonic() - began)


def _giving_up(error: UnavailableError, action: str, uri: str, seconds: float) -> Exception:
    """Return the error with which a wait ends."""
    if not has_answered(uri):
        return InputError(f"cannot {action} {uri}: no server answers ({error}). Check the endpoint and the network.")
    if not seconds:
        return OutageError(f"cannot {action} {uri} now ({error})")
    _given_up_at[_bucket_of(uri)] = time.monotonic()
    return OutageError(
        f"cannot {action} {uri}: the storage has been unavailable for {seconds:g} s ({error}). "
        "Run the same command when it is back, and the job resumes from the store."
    )
