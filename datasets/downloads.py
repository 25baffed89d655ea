"""Download a URL, retry transient errors, and respect a host's rate limit."""

import math
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import requests
from rich.console import Console
from rich.progress import DownloadColumn, Progress
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader, MaxRetryError, ProtocolError, ReadTimeoutError

from occbench.common.progress import say

TIMEOUT_SECONDS = 30
LONGEST_WAIT_SECONDS = 60
UNSTATED_LIMIT_SECONDS = 15 * 60
RETRY = Retry(
    total=4,
    status_forcelist=(429, 500, 502, 503, 504),
    backoff_factor=1,
    retry_after_max=7 * 24 * 3600,
)

_limited_until: dict[str, datetime] = {}
_failing: set[str] = set()
"""Hosts on which a file used up its retries. Until one arrives, only a 429 is retried there."""


class RateLimitError(Exception):
    """Its message is the same for every file of a host, so that it can be shown once."""

    def __init__(self, host: str, until: datetime) -> None:
        self.until = until
        super().__init__(
            f"{host} is limiting requests. What was fetched is kept, so run this again after "
            f"{until.astimezone():%H:%M %Z on %Y-%m-%d}."
        )


def without_password(url: str) -> str:
    """For messages, which can end up in runs.csv."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def download(url: str, label: str) -> bytes:
    """Return the body, or raise `RateLimitError` or the last attempt's ``RequestException``."""
    host = urlsplit(without_password(url)).netloc
    if host in _limited_until and datetime.now(UTC) < _limited_until[host]:
        raise RateLimitError(host, _limited_until[host])
    retry = RETRY
    # Mounted on a session, Retry would stop at the headers and miss a body that is cut.
    while True:
        try:
            body = _get(url, label)
        except requests.RequestException as error:
            retry = _wait_to_retry(retry, error, host)
        else:
            _failing.discard(host)
            return body


def _wait_to_retry(retry: Retry, error: requests.RequestException, host: str) -> Retry:
    """Return the retries that are left after this one, or raise if there is to be none."""
    response, seconds = error.response, None
    if response is None:
        # Only a connection that was made is retried, so with no network there is no wait.
        if not any(isinstance(cause, ProtocolError | ReadTimeoutError) for cause in error.args):
            raise error
    else:
        with suppress(InvalidHeader):
            seconds = retry.get_retry_after(response.raw)
        if seconds and seconds > LONGEST_WAIT_SECONDS:
            raise _limit(host, seconds)
        if not retry.is_retry("GET", response.status_code):
            raise error
    is_limited = response is not None and response.status_code == requests.codes.too_many_requests
    if host in _failing and not is_limited:
        raise error
    try:
        retry = retry.increment("GET", error=error)
    except MaxRetryError:
        if is_limited:
            raise _limit(host, UNSTATED_LIMIT_SECONDS) from None
        _failing.add(host)
        raise error from None
    if response is not None and seconds:
        say(f"Waiting {math.ceil(seconds)} s, as {host} asks")
        retry.sleep(response.raw)
    else:
        retry.sleep()
    return retry


def _limit(host: str, seconds: float) -> RateLimitError:
    end = datetime.now(UTC) + timedelta(seconds=seconds)
    # Up to the next minute, which is all that the message shows.
    _limited_until[host] = end.replace(second=0, microsecond=0) + timedelta(minutes=1)
    return RateLimitError(host, _limited_until[host])


def _get(url: str, label: str) -> bytes:
    columns = *Progress.get_default_columns(), DownloadColumn()
    console = Console(stderr=True)
    is_logged = not console.is_terminal
    if is_logged:
        say(f"Downloading {label}")
    with requests.get(url, stream=True, timeout=TIMEOUT_SECONDS) as response:
        response.raise_for_status()
        with Progress(*columns, console=console, transient=True, disable=is_logged) as progress:
            size = int(response.headers.get("content-length", 0))
            task, received = progress.add_task(label, total=size or None), bytearray()
            for chunk in response.iter_content(2**16):
                received += chunk
                progress.update(task, completed=response.raw.tell())
    return bytes(received)
