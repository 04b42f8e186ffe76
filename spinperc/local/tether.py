"""Runs a command, and ends it and all that it started when standard input closes.

The pipe closes however the parent ends, by `kill -9` too, so no process is left behind. The
command is the first line of input, as JSON. This file runs as a script, on the standard library.
"""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress


def main() -> None:
    command = json.loads(sys.stdin.readline())
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)

    def send(number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, number)

    def end_with_input() -> None:
        while os.read(0, 1):
            pass
        send(signal.SIGTERM)
        threading.Event().wait(float(sys.argv[1]))
        send(signal.SIGKILL)

    threading.Thread(target=end_with_input, daemon=True).start()
    status = child.wait()
    send(signal.SIGKILL)
    sys.exit(status if status >= 0 else 128 - status)


if __name__ == "__main__":
    main()
