"""Takes the issues of a code host as tasks, and reports back on them."""
