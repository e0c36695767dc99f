import assert from "node:assert/strict";
import { test } from "node:test";
import { parseJson, stringifyJson } from "@trimtab/sdk";

test("integers keep all 64 bits, in both directions", () => {
  const text = '{"a":[9223372036854775807,-9223372036854775808,9007199254740993],"b":9007199254740991}';
  const value = { a: [2n ** 63n - 1n, -(2n ** 63n), 2n ** 53n + 1n], b: 2 ** 53 - 1 };
  assert.deepEqual(parseJson(text), value);
  assert.equal(stringifyJson(value), text);
  assert.equal(parseJson("9007199254740992"), 2n ** 53n);
});

test("long digits in strings, keys and fractions are left as they are", () => {
  const text = String.raw`{"9223372036854775807":"\\","q":"\":9223372036854775807,","f":0.92233720368547758,"e":1e300}`;
  assert.deepEqual(parseJson(`[${text},9223372036854775807]`), [JSON.parse(text), 2n ** 63n - 1n]);
});

test("a key called __proto__ stays a key", () => {
  const text = '{"__proto__":{"big":9223372036854775807}}';
  assert.equal(stringifyJson(parseJson(text)), text);
  assert.equal("big" in {}, false);
});

test("what is not JSON is refused", () => {
  const loop: unknown[] = [1n];
  loop.push(loop);
  assert.throws(() => stringifyJson(loop), TypeError);
  assert.throws(() => parseJson("{9223372036854775807: 1}"), SyntaxError);
});
