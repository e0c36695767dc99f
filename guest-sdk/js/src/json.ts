// JSON that keeps 64-bit integers. One that a `number` cannot hold exactly is a `bigint`.

/** Any integer beyond 2^53 has this many digits. A match inside a string only costs time. */
const LONG_DIGITS = /\d{16}/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const INTEGER = /^-?[1-9]\d{15,19}$/;

/** `JSON.parse`, except that an integer beyond `Number.MAX_SAFE_INTEGER` becomes a `bigint`. */
export function parseJson(text: string): unknown {
  const plain: unknown = JSON.parse(text);
  if (!LONG_DIGITS.test(text)) return plain;
  // Parsed again with those integers quoted, it differs from `plain` exactly where they are.
  const quoted = text.replace(STRING_OR_NUMBER, (token) =>
    INTEGER.test(token) && !Number.isSafeInteger(Number(token)) ? `"${token}"` : token,
  );
  return quoted.length === text.length ? plain : restore(plain, JSON.parse(quoted));
}

function restore(plain: unknown, quoted: unknown): unknown {
  if (typeof plain === "number" && typeof quoted === "string") return BigInt(quoted);
  if (isObject(plain) && isObject(quoted)) {
    for (const key of Object.keys(plain)) plain[key] = restore(plain[key], quoted[key]);
  }
  return plain;
}

/** `JSON.stringify`, except that a `bigint` is written as a number, with all its digits. */
export function stringifyJson(value: unknown): string {
  try {
    return JSON.stringify(value) ?? "null";
  } catch {
    // A replacer is slow, so it is kept for this case. Any other error comes again below.
    const mark = `bigint${Math.random().toString(36).slice(2)}:`;
    const marked = JSON.stringify(value, (_, item) => (typeof item === "bigint" ? mark + item : item));
    return marked.replace(new RegExp(`"${mark}(-?\\d+)"`, "g"), "$1");
  }
}

/** Arrays count too. */
export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null;
}

/** The value at a dotted path, if there is one. */
export function valueAt(root: unknown, path: string): unknown {
  return path.split(".").reduce((value, key) => (isObject(value) ? value[key] : undefined), root);
}
