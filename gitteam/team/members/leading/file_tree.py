"""Lists a repository's files for the lead, as deep as fits."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable

from gitteam.text import one_line, plural

MAX_CHARS = 6_000
_MOST_PER_FOLDER = 40


def file_tree(paths: Iterable[str]) -> str:
    """Give each folder a line with what it holds. Folders nearer the root are listed first."""
    entries: dict[str, set[str]] = defaultdict(set)
    file_counts: Counter[str] = Counter()
    for path in paths:
        *folders, name = path.split("/")
        parent = ""
        for folder in folders:
            entries[parent].add(f"{folder}/")
            parent += f"{folder}/"
            file_counts[parent] += 1
        entries[parent].add(name)

    lines, room, waiting = {}, MAX_CHARS, deque([""])
    while waiting:
        folder = waiting.popleft()
        names = sorted(entries[folder], key=lambda name: (not name.endswith("/"), name))
        shown = names[:_MOST_PER_FOLDER]
        labels = [_label(name, file_counts[folder + name]) for name in shown]
        if len(names) > len(shown):
            labels.append(f"and {len(names) - len(shown)} more")
        line = f"{one_line(folder, 200) or './'}: {', '.join(labels)}"
        if len(line) < room:
            lines[folder] = line
            room -= len(line) + 1
            waiting += [folder + name for name in shown if name.endswith("/")]
    return "\n".join(lines[folder] for folder in sorted(lines))


def _label(name: str, file_count: int) -> str:
    return f"{one_line(name)} ({plural(file_count, 'file')})" if file_count else one_line(name)
