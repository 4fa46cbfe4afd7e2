"""The clock by which every time limit is measured. It stands still while gitteam is suspended.

Nothing tells a process that it was stopped, or that its virtual machine was paused. So a thread
reads the system's clock several times a second, and a long gap between two readings is left out.
"""

import os
import threading
import time

_TICK_SECONDS = 0.1
_LONGEST_STEP_SECONDS = 0.3


class _Clock:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._last_reading: float | None = None
        self._suspended = 0.0

    def read(self) -> float:
        with self._lock:
            now = time.monotonic()
            if self._last_reading is None:
                threading.Thread(target=self._keep_reading, name="clock", daemon=True).start()
            else:
                self._suspended += max(0, now - self._last_reading - _LONGEST_STEP_SECONDS)
            self._last_reading = now
            return now - self._suspended

    def forget_thread(self) -> None:
        self._lock, self._last_reading = threading.RLock(), None

    def _keep_reading(self) -> None:
        while True:
            time.sleep(_TICK_SECONDS)
            self.read()


_clock = _Clock()
os.register_at_fork(after_in_child=_clock.forget_thread)


def awake_time() -> float:
    """Like `time.monotonic`, without the time for which this process could not run."""
    return _clock.read()
