"""A doorvault command that runs in the background of a simulation."""

import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self


class BackgroundCommand:
    """Runs one process at a time, which prints to the file `output`. As a context, it stops the process at the end."""

    output: Path
    process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int | None:
        """The process's exit status, or None if none was started."""
        process, self.process = self.process, None
        if process is None:
            return None
        process.send_signal(how)
        try:
            return process.wait(60)
        finally:
            process.kill()

    def _launch(self, command: Sequence[str], env: Mapping[str, str] | None = None) -> None:
        with self.output.open("ab") as file:
            self.process = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=file, stderr=file)
