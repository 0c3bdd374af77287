import { PassThrough, type Duplex } from 'node:stream';

const [synStream, synReply, ping] = [1, 2, 6];
const fin = 1;

/** An empty block of headers, stored without compression. The first of a connection follows a zlib header. */
const emptyHeaders = Buffer.of(0, 4, 0, 0xfb, 0xff, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff);
const zlibHeader = Buffer.of(0x78, 0x01);

export interface SpdyStream {
  input: PassThrough;
  /** Sends all the stream's data, and ends it. */
  end(data: Buffer): void;
}

/**
 * Just enough of SPDY/3.1 to be the kubelet in an exec: the API server turns a client's WebSocket into that.
 * Resolves to the first `count` streams, in the order in which they were opened. Their headers are not read.
 */
export function acceptStreams(socket: Duplex, count: number): Promise<SpdyStream[]> {
  const streams = new Map<number, SpdyStream>();
  const send = (head: number, flags: number, payload: Buffer): void => {
    const header = Buffer.alloc(8);
    header.writeUInt32BE(head);
    header.writeUInt32BE(flags * 2 ** 24 + payload.length, 4);
    socket.write(Buffer.concat([header, payload]));
  };
  const control = (type: number, payload: Buffer): void => send(0x80030000 + type, 0, payload);
  const open = (id: number): SpdyStream => ({
    input: new PassThrough(),
    end(data) {
      for (let at = 0; at < data.length; at += 32_768) send(id, 0, data.subarray(at, at + 32_768));
      send(id, fin, Buffer.alloc(0));
    },
  });

  return new Promise((resolve) => {
    const receive = (head: number, flags: number, payload: Buffer): void => {
      const type = head >= 2 ** 31 ? head & 0xffff : undefined;
      if (type === ping) control(ping, payload);
      if (type === undefined) streams.get(head)?.input[flags & fin ? 'end' : 'write'](payload);
      if (type !== synStream) return;
      const start = streams.size === 0 ? [zlibHeader] : [];
      control(synReply, Buffer.concat([payload.subarray(0, 4), ...start, emptyHeaders]));
      streams.set(payload.readUInt32BE(), open(payload.readUInt32BE()));
      if (streams.size === count) resolve([...streams.values()]);
    };
    let unread = Buffer.alloc(0);
    socket.on('data', (chunk: Buffer) => {
      unread = Buffer.concat([unread, chunk]);
      while (unread.length >= 8 && unread.length >= 8 + unread.readUIntBE(5, 3)) {
        const end = 8 + unread.readUIntBE(5, 3);
        receive(unread.readUInt32BE(), unread.readUInt8(4), unread.subarray(8, end));
        unread = unread.subarray(end);
      }
    });
  });
}
