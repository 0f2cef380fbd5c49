import { crc32 } from "node:zlib";

/** Little-endian numbers, each as [width, value]. */
function pack(...fields) {
  return Buffer.concat(
    fields.map(([width, value]) => Buffer.from(Uint32Array.of(value).buffer, 0, width)),
  );
}

/** A zip with one stored file, whatever its name. */
export function zipOf(fileName, content) {
  const [name, data] = [Buffer.from(fileName), Buffer.from(content)];
  const entry = pack(
    [2, 20],
    [4, 0],
    [4, 0x210000],
    [4, crc32(data)],
    [4, data.length],
    [4, data.length],
    [4, name.length],
  );
  const local = Buffer.concat([Buffer.from("PK\x03\x04"), entry, name, data]);
  const central = Buffer.concat([Buffer.from("PK\x01\x02\x14\0"), entry, Buffer.alloc(14), name]);
  const end = pack([4, 0], [2, 1], [2, 1], [4, central.length], [4, local.length], [2, 0]);
  return Buffer.concat([local, central, Buffer.from("PK\x05\x06"), end]);
}
