// UTF-8. A loop over bytes would be interpreted, so this leans on the engine's own conversions.

/** With the `u` flag, a pair is one code point and does not match. */
const LONE_SURROGATE = /[\uD800-\uDFFF]/gu;
/** A sequence as far as it is well-formed, or else one byte. */
const SEQUENCE =
  /[\xc2-\xdf][\x80-\xbf]|(?:\xe0[\xa0-\xbf]|\xed[\x80-\x9f]|[\xe1-\xec\xee\xef][\x80-\xbf])[\x80-\xbf]?|(?:\xf0[\x90-\xbf]|\xf4[\x80-\x8f]|[\xf1-\xf3][\x80-\xbf])[\x80-\xbf]{0,2}|[\x80-\xff]/g;
/** A lead byte at the end, with fewer bytes after it than it calls for. */
const UNFINISHED = /(?:[\xc2-\xdf]|[\xe0-\xef][\x80-\xbf]?|[\xf0-\xf4][\x80-\xbf]{0,2})$/;
const ARGUMENTS_AT_ONCE = 4096;

export type Bytes = ArrayBufferLike | ArrayBufferView;

/** A view of the same memory. */
export function bytesOf(source: Bytes): Uint8Array {
  return ArrayBuffer.isView(source)
    ? new Uint8Array(source.buffer, source.byteOffset, source.byteLength)
    : new Uint8Array(source);
}

/** One character for each byte. */
export function toLatin1(bytes: Uint8Array): string {
  let text = "";
  for (let start = 0; start < bytes.length; start += ARGUMENTS_AT_ONCE) {
    text += Reflect.apply(String.fromCharCode, undefined, bytes.subarray(start, start + ARGUMENTS_AT_ONCE));
  }
  return text;
}

export function fromLatin1(text: string): Uint8Array {
  const { fromBase64 } = Uint8Array as { fromBase64?: (text: string) => Uint8Array };
  return fromBase64?.(btoa(text)) ?? Uint8Array.from(text, (letter) => letter.charCodeAt(0));
}

function fromUtf8(latin1: string): string | undefined {
  try {
    return decodeURIComponent(escape(latin1));
  } catch {
    return undefined;
  }
}

export class TextEncoder {
  readonly encoding = "utf-8";

  encode(text = ""): Uint8Array {
    let escaped: string;
    try {
      escaped = encodeURIComponent(text);
    } catch {
      escaped = encodeURIComponent(text.replace(LONE_SURROGATE, "\uFFFD"));
    }
    return fromLatin1(unescape(escaped));
  }
}

export class TextDecoder {
  readonly encoding = "utf-8";
  readonly fatal: boolean;
  readonly ignoreBOM: boolean;
  #unfinished = "";
  #started = false;

  constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
    if (!/^utf-?8$/i.test(label)) throw new RangeError(`a module's TextDecoder knows only UTF-8, not ${label}`);
    this.fatal = fatal;
    this.ignoreBOM = ignoreBOM;
  }

  decode(source: Bytes = new Uint8Array(), { stream = false } = {}): string {
    const all = this.#unfinished + toLatin1(bytesOf(source));
    this.#unfinished = (stream && UNFINISHED.exec(all.slice(-3))?.[0]) || "";
    const latin1 = all.slice(0, all.length - this.#unfinished.length);
    let text = fromUtf8(latin1);
    if (text === undefined && this.fatal) throw new TypeError("the data is not valid UTF-8");
    text ??= latin1.replace(SEQUENCE, (sequence) => fromUtf8(sequence) ?? "\uFFFD");
    const dropsMark = !this.#started && !this.ignoreBOM && text.startsWith("\uFEFF");
    this.#started = stream && (this.#started || text !== "");
    return dropsMark ? text.slice(1) : text;
  }
}
