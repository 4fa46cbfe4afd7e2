"""Resolving review threads, which only the GraphQL API can do."""

from collections.abc import Set

from gitteam.github.client import GitHub

_THREADS = """
query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewThreads(first: 100, after: $after) {
        nodes { id comments(first: 1) { nodes { fullDatabaseId } } }
        pageInfo { hasNextPage endCursor }
      }
    }
  }
}"""
_RESOLVE = """
mutation($thread: ID!) {
  resolveReviewThread(input: {threadId: $thread}) { thread { id } }
}"""


def resolve_threads(github: GitHub, number: int, comments: Set[int]) -> None:
    """Resolve the threads that begin with one of these comments."""
    owner, name = github.repository.split("/")
    after, more = None, bool(comments)
    while more:
        data = github.graphql(_THREADS, owner=owner, name=name, number=number, after=after)
        threads = data["repository"]["pullRequest"]["reviewThreads"]
        for thread in threads["nodes"]:
            if any(int(each["fullDatabaseId"]) in comments for each in thread["comments"]["nodes"]):
                github.graphql(_RESOLVE, thread=thread["id"])
        after, more = threads["pageInfo"]["endCursor"], threads["pageInfo"]["hasNextPage"]
