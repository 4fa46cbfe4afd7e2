"""Calls GitHub's API for one repository. Every call blocks."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from time import sleep, time
from typing import Any

import httpx2

from gitteam.gate.landers.forge import ForgeError
from gitteam.text import one_line

ATTEMPTS = 4
LONGEST_WAIT_SECONDS = 300
_PAGE_SIZE = 100
_MAX_CACHED = 2000
_FIRST_PAUSE_SECONDS = 0.5
_DEFAULT_RATE_LIMIT_SECONDS = 60
_FIXES = {
    401: "Set GITHUB_TOKEN to a valid token, or run `gh auth login`.",
    403: "Give the token permission for this. In a workflow, that is its `permissions` block.",
    404: "Check the name and number. A private repository needs a token in GITHUB_TOKEN.",
}


class GitHubError(ForgeError):
    def __init__(self, problem: str, fix: str = "", status: int | None = None) -> None:
        super().__init__(problem, fix)
        self.status = status

    @property
    def is_refusal(self) -> bool:
        """The token may not ask for this, or it does not exist. Asking again will not help."""
        return self.status in (401, 403, 404) and self.retry_after is None


@dataclass(frozen=True)
class GitHub:
    """A path is below the repository ("pulls/7"), or below the API's root if it starts with /."""

    api_url: str
    repository: str
    token: str = field(default="", repr=False)
    waits_for_rate_limit: bool = True
    _cache: dict[str, httpx2.Response] = field(default_factory=dict, repr=False, compare=False)

    def get(self, path: str, **query: Any) -> Any:
        return _json(self._get(str(httpx2.URL(self._url(path), params=query))))

    def get_text(self, path: str) -> str:
        return self._send("GET", self._url(path)).text

    def post(self, path: str, **body: Any) -> Any:
        return _json(self._send("POST", self._url(path), json=body))

    def patch(self, path: str, **body: Any) -> Any:
        return _json(self._send("PATCH", self._url(path), json=body))

    def items(self, path: str, inside: str = "", **query: Any) -> Iterator[Any]:
        """Yield the items of a list from all of its pages. `inside` names a field that holds it."""
        url = str(httpx2.URL(self._url(path), params={"per_page": _PAGE_SIZE, **query}))
        while url:
            response = self._get(url)
            page = _json(response)[inside] if inside else _json(response)
            next_url = response.links.get("next", {}).get("url", "")
            if len(page) == _PAGE_SIZE and not next_url:
                self._cache.pop(url, None)  # It would keep its ETag when another page begins.
            yield from page
            if next_url and not next_url.startswith(f"{self.api_url}/"):
                raise GitHubError(f"GitHub's next page is not under {self.api_url}.")
            url = next_url

    def graphql(self, query: str, **variables: Any) -> Any:
        # Enterprise Server has REST at /api/v3 and GraphQL at /api/graphql.
        url = f"{self.api_url.removesuffix('/v3')}/graphql"
        answer = _json(self._send("POST", url, json={"query": query, "variables": variables}))
        if errors := answer.get("errors"):
            raise GitHubError(f"GitHub refused a query: {one_line(errors[0]['message'], 300)}")
        return answer["data"]

    def query_repository(self, query: str, **variables: Any) -> Any:
        """Make a GraphQL query that takes `$owner` and `$name`, and return its `repository`."""
        owner, _, name = self.repository.partition("/")
        return self.graphql(query, owner=owner, name=name, **variables)["repository"]

    @cached_property
    def _http(self) -> httpx2.Client:
        headers = {"Accept": "application/vnd.github+json", "User-Agent": "gitteam"}
        if self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        # Calls are few and far apart, so no connection is kept and there is nothing to close.
        limits = httpx2.Limits(max_keepalive_connections=0)
        return httpx2.Client(headers=headers, timeout=30, follow_redirects=True, limits=limits)

    def _url(self, path: str) -> str:
        suffix = path if path.startswith("/") else f"/repos/{self.repository}/{path}"
        return self.api_url + suffix.rstrip("/")

    def _get(self, url: str) -> httpx2.Response:
        """Ask only for a changed answer: a 304 does not count against the rate limit."""
        known = self._cache.get(url)
        condition = {"If-None-Match": known.headers["etag"]} if known else {}
        response = self._send("GET", url, headers=condition)
        if known and response.status_code == httpx2.codes.NOT_MODIFIED:
            return known
        if len(self._cache) >= _MAX_CACHED:
            self._cache.clear()
        if "etag" in response.headers:
            self._cache[url] = response
        return response

    def _send(self, method: str, url: str, attempt: int = 1, **options: Any) -> httpx2.Response:
        # A POST that failed may have taken effect, so it is retried only after a rate limit.
        pause = None if method == "POST" else _FIRST_PAUSE_SECONDS * 2 ** (attempt - 1)
        try:
            response = self._http.request(method, url, **options)
        except httpx2.HTTPError as error:
            failure = GitHubError(
                f"GitHub could not be reached at {self.api_url}: {error}",
                "Check the network. For GitHub Enterprise, set GITHUB_API_URL.",
            )
        else:
            if response.is_success or response.status_code == httpx2.codes.NOT_MODIFIED:
                return response
            limit = _rate_limit(response)
            failure = _error_for(response, limit)
            failure.retry_after = limit
            if limit is not None or not response.is_server_error:
                pause = limit if self.waits_for_rate_limit else None
        if pause is None or pause > LONGEST_WAIT_SECONDS or attempt == ATTEMPTS:
            raise failure
        sleep(pause)
        return self._send(method, url, attempt + 1, **options)


def _rate_limit(response: httpx2.Response) -> float | None:
    """Return the seconds to wait, or None for no rate limit: a 403 may be about permissions."""
    headers = response.headers
    if response.status_code not in (403, 429):
        return None
    if headers.get("retry-after", "").isdigit():
        return int(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0":
        return max(int(headers.get("x-ratelimit-reset", 0)) - time(), 0) + 1
    if response.status_code == 429 or "rate limit" in response.text:
        return _DEFAULT_RATE_LIMIT_SECONDS
    return None


def _error_for(response: httpx2.Response, limit: float | None) -> GitHubError:
    request, status = response.request, response.status_code
    try:
        answer = response.json()
        reason = f"{answer['message']} {answer.get('errors', '')}"
    except (ValueError, KeyError, TypeError):
        reason = response.reason_phrase
    return GitHubError(
        f"GitHub answered {status} to {request.method} {request.url.path}: {one_line(reason, 400)}",
        _FIXES.get(status, "") if limit is None else f"Try again in {limit:.0f} s.",
        status,
    )


def _json(response: httpx2.Response) -> Any:
    try:
        return response.json() if response.content else None
    except ValueError:
        raise GitHubError(
            f"{response.url.host} did not answer as GitHub's API does.", "Check GITHUB_API_URL."
        ) from None
