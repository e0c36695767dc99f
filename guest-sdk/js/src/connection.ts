import type { Host } from "./contract.js";
import { stringifyJson } from "./json.js";
import type { TlsOptions } from "./options.js";

const READ_SIZE = 64 << 10;
const WRITE_SIZE = 1 << 20;
const LONGEST_WAIT = 2 ** 32 - 1;

export function bytesOf(data: string | Uint8Array): Uint8Array {
  return data instanceof Uint8Array ? data : new TextEncoder().encode(data);
}

/** The engine would trap on a number that does not fit. */
export function whole(number: number, most: number): number {
  if (Number.isInteger(number) && number >= 0 && number <= most) return number;
  throw new RangeError(`${number} is not a whole number from 0 to ${most}`);
}

/** A TCP connection, which ends with the run. Its calls block. */
export class Connection {
  readonly #host: Host;
  readonly #number: number;

  constructor(host: Host, number: number) {
    this.#host = host;
    this.#number = number;
  }

  /** Sends all of it; text as UTF-8. */
  send(data: string | Uint8Array): void {
    const bytes = bytesOf(data);
    for (let at = 0; at < bytes.length; at += WRITE_SIZE)
      this.#host.send(this.#number, bytes.slice(at, at + WRITE_SIZE));
  }

  /** Waits for some bytes. None means that the peer has closed. After `timeoutMs` it throws, with the reason `Timeout`. */
  receive({ most = READ_SIZE, timeoutMs }: { most?: number; timeoutMs?: number } = {}): Uint8Array {
    const timeout = timeoutMs === undefined ? undefined : whole(timeoutMs, LONGEST_WAIT);
    return this.#host.receive(this.#number, whole(Math.min(most, READ_SIZE), READ_SIZE), timeout);
  }

  /** From here on the host encrypts the connection. Returns the server's certificate, in DER. */
  startTls(options: TlsOptions = {}): Uint8Array {
    return this.#host.startTls(this.#number, stringifyJson(options));
  }

  close(): void {
    this.#host.close(this.#number);
  }
}
