"""Runs a command, and ends it and all that it started when the parent says so, or is gone.

The command is the first line of input, as JSON. Any more input ends it, and so does the parent's
death, by `kill -9` too. The closing of the pipe would not do, since a fork of the parent holds it
open. This file runs as a script, on the standard library.
"""

import io
import json
import os
import select
import signal
import subprocess
import sys
import threading
from contextlib import suppress


def main() -> None:
    grace, parent = float(sys.argv[1]), int(sys.argv[2])
    orders = io.FileIO(0, closefd=False)  # a buffer could swallow the second line
    command = json.loads(orders.readline())
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)

    def send(number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, number)

    def end_with_parent() -> None:
        while os.getppid() == parent and not select.select([orders], [], [], 0.5)[0]:
            pass
        send(signal.SIGTERM)
        threading.Event().wait(grace)
        send(signal.SIGKILL)

    threading.Thread(target=end_with_parent, daemon=True).start()
    status = child.wait()
    send(signal.SIGKILL)
    sys.exit(status if status >= 0 else 128 - status)


if __name__ == "__main__":
    main()
