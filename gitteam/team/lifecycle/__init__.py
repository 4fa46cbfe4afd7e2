"""Every change to a task, as a named operation. No other package writes a task.

Each operation blocks, makes one commit on the board and returns what was stored. It raises
Refused if the task's status does not allow it. Mail and events are left to the caller.
"""
