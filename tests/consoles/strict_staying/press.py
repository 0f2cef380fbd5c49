"""The operator, who presses the site button and then Load, Run and Stop."""

# The socket module's own imports would double the time that this takes to start.
import _socket
import os
import sys
import time

WAIT = 8.0
PANEL = "\0pod-console-" + os.environ["VPOD_LEASED_ADDRESSES"].split(",")[0].strip()


def press(button: str, grace: float) -> str:
    give_up = time.monotonic() + grace
    while True:
        sock = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
        try:
            sock.settimeout(WAIT)
            sock.connect(PANEL)
            sock.send(button.encode())
            return sock.recv(4096).decode(errors="replace") or "no answer"
        except ConnectionRefusedError:
            if time.monotonic() >= give_up:
                sys.exit("The console is not open.")
        except OSError:
            return "no answer"
        finally:
            sock.close()
        time.sleep(0.02)


# At the first press, the console may still be starting.
print("site:", press("site", WAIT), flush=True)
for name in ("load", "run", "stop"):
    print(f"{name}:", press(name, 0), flush=True)
