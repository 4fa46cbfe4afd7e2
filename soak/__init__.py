"""Makes each step of a run fail in turn, resumes the run, and checks gitteam's promises."""
