// Requests to the host, and the token that they carry.

const TOKEN = "trimtab-token";
const PATIENCE_MS = 30_000;
/** A page is not told why a connection failed. */
const SILENT_OR_NEW =
  "the host does not answer, or it has restarted with a certificate that this browser has not accepted. " +
  "Check any port-forward, and reload the page";

export class Refusal extends Error {
  /** @param {number} status 0 if no answer came @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** A browser that blocks site data throws here. The token then lasts until the page is reloaded. */
function storage() {
  try {
    return sessionStorage;
  } catch {
    return null;
  }
}

let token = storage()?.getItem(TOKEN) ?? "";

export function hasToken() {
  return token !== "";
}

/** @param {string} text empty to forget it */
export function setToken(text) {
  token = text;
  if (text) storage()?.setItem(TOKEN, text);
  else storage()?.removeItem(TOKEN);
}

/** @param {string} request @param {AbortSignal} [signal] */
export async function get(request, signal) {
  const response = await fetch(`api/v1/${request}`, {
    headers: token ? { authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.any([AbortSignal.timeout(PATIENCE_MS), ...(signal ? [signal] : [])]),
  }).catch(() => {
    throw new Refusal(0, location.protocol === "https:" ? SILENT_OR_NEW : "the host does not answer");
  });
  if (response.ok) return response;
  throw new Refusal(response.status, (await response.text()).trim() || `status ${response.status}`);
}

/** @param {unknown} error */
export function asRefusal(error) {
  return error instanceof Refusal ? error : new Refusal(0, `the host's answer cannot be read: ${error}`);
}

/** A plain link could not carry the token. @param {string} request @param {string} fileName */
export async function download(request, fileName) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await get(request)).blob());
  link.download = fileName;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), PATIENCE_MS);
}
