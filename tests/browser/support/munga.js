// Just enough of a console to send a pod exact bytes.

import { once } from "node:events";
import { connect } from "node:net";

const CHUNK = 1000;
/** Client, message and body. */
const FRAMES = {
  query: [4, 3, 4],
  run: [4, 5, 0],
  stop: [4, 6, 4],
  suspend: [4, 8, 0],
  abort: [4, 11, 0],
};

function frame(client, message, body) {
  const header = Buffer.alloc(28);
  header.writeUInt32LE(client, 0);
  header.writeUInt32LE(12 + body.length, 16);
  header.writeUInt32LE(message, 20);
  header.writeUInt32LE(1, 24);
  return Buffer.concat([header, body]);
}

export function egg(...lines) {
  return Buffer.from(lines.flat().join("\0") + "\0");
}

export function missionEgg(pods) {
  return egg(
    ["[mission]", "adventure=Red Planet", "map=canal", "scenario=race", "[pilots]"],
    pods.map(({ address }) => `pilot=${address}`),
    pods.flatMap(({ address, number }) => [`[${address}]`, `name=Pilot ${number}`]),
  );
}

/** Connects to a pod of a ready file, until the test `t` ends. */
export async function connectConsole(t, pod) {
  const link = await connectMunga(pod);
  t.after(() => link.socket.destroy());
  return link;
}

/** Connects to a pod of a ready file. The caller closes the socket. */
export async function connectMunga({ address, ports }) {
  const socket = connect({ port: ports.munga, host: address, noDelay: true }).resume();
  await once(socket, "connect");
  // A game that exits resets its connections.
  socket.on("error", () => socket.destroy());
  return {
    socket,
    /** Several names leave in one write. */
    send(names, times = 1) {
      const frames = [names].flat().map((name) => {
        const [client, message, size] = FRAMES[name];
        return frame(client, message, Buffer.alloc(size));
      });
      socket.write(Buffer.concat(Array(times).fill(frames).flat()));
    },
    load(bytes) {
      for (let start = 0; start < bytes.length; start += CHUNK) {
        const body = Buffer.alloc(12 + CHUNK);
        body.writeUInt32LE(start / CHUNK, 0);
        body.writeUInt32LE(bytes.length, 4);
        body.writeUInt32LE(bytes.copy(body, 12, start, start + CHUNK), 8);
        socket.write(frame(0, 3, body));
      }
    },
  };
}
