export interface BindAddress {
  /** The option that it came from, for errors. */
  option: string;
  /** Absent for every interface. */
  host: string | undefined;
  port: number;
}

/** Reads `host:port` as Go does. `'0'`, the empty string and `undefined` mean not to listen. */
export function parseBindAddress(option: string, text: string | undefined): BindAddress | undefined {
  if (text === undefined || text === '' || text === '0') return undefined;
  const [, bracketed, plain, port] = /^(?:\[([^\]]+)\]|([^:]*)):(\d{1,5})$/.exec(text) ?? [];
  if (port === undefined || Number(port) > 65_535) {
    throw new TypeError(`${option} is ${JSON.stringify(text)}. Give "host:port", ":port", or "0" for none.`);
  }
  return { option, host: bracketed ?? (plain || undefined), port: Number(port) };
}

export function isLoopback({ host = '' }: BindAddress): boolean {
  return /^(localhost|127(\.\d+){3}|::1)$/.test(host);
}
