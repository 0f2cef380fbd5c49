"""A Munga adapter with only the standard library, for a made-up wire of text lines:

STATE -> STATE WAITING_FOR_EGG      EGG <base64> -> LOADED      RUN, STOP, SUSPEND, RESUME, ABORT
"""

import asyncio
import json
import os
from pathlib import Path
from typing import Any

ENDPOINT = json.loads(Path(os.environ["VPOD_ADAPTER_FILE"]).read_text())


def send(socket: asyncio.StreamWriter, **message: Any) -> None:
    socket.write(json.dumps(message).encode() + b"\n")


async def connect(**first: Any) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    reader, writer = await asyncio.open_connection(*ENDPOINT["address"].split(":"))
    send(writer, **first)
    return reader, writer


def request_for(line: bytes) -> dict[str, Any]:
    match line.decode(errors="replace").split():
        case ["STATE"]:
            return {"query": {}}
        case ["EGG", egg]:
            return {"egg": egg}
        case ["RUN" | "STOP" | "SUSPEND" | "RESUME" | "ABORT" as name]:
            return {"command": {"message": f"MUNGA_MESSAGE_{name}"}}
    return {"unexpected": {"cause": f"no such line: {line[:80]!r}"}}


async def serve(tickets: dict[str, str]) -> None:
    from_pod, pod = await connect(ticket=tickets["messageTicket"])
    from_console, console = await connect(ticket=tickets["byteTicket"])
    handled, syncs = 0, list[int]()

    def answer_syncs() -> None:
        while syncs and syncs[0] <= handled:
            send(pod, synced=syncs.pop(0))

    async def read_console() -> None:
        nonlocal handled
        partial = b""
        while len(partial) < 8 << 20 and (data := await from_console.read(65536)):
            *lines, partial = (partial + data).split(b"\n")
            for line in lines:
                send(pod, **request_for(line))
            handled += len(data)
            answer_syncs()
            await asyncio.gather(pod.drain(), console.drain())
        pod.write_eof()

    reading = asyncio.create_task(read_console())
    async for line in from_pod:
        match json.loads(line):
            case {"result": {"report": {"state": state}}}:
                console.write(f"STATE {state.removeprefix('MISSION_STATE_')}\n".encode())
            case {"eggAck": _}:
                console.write(b"LOADED\n")
            case {"sync": count}:
                syncs.append(int(count))
                answer_syncs()
    reading.cancel()
    pod.close()
    console.close()


async def main() -> None:
    hello = {"version": 1, "secret": ENDPOINT["secret"], "links": ["LINK_MUNGA"]}
    control, _writer = await connect(hello=hello)
    sessions = set()
    async for line in control:
        if tickets := json.loads(line).get("open"):
            sessions.add(session := asyncio.create_task(serve(tickets)))
            session.add_done_callback(sessions.discard)


asyncio.run(main())
