"""Works out what a reviewer is shown of a change, and what it is told to look at."""
