// Downloads. They require the session key, which `<a href>` cannot send.

import { LONG_TIMEOUT_MS, sendRequest } from "./api.js";
import { h } from "./dom.js";

const OBJECT_URL_LIFETIME_MS = 60_000; // Safari reads the URL after the user confirms the download

/** Save the response of the API's `path` as `fileName`. An incomplete response throws. */
export async function downloadFile(path, query, fileName) {
  const response = await sendRequest(path, { query, timeoutMs: LONG_TIMEOUT_MS });
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), OBJECT_URL_LIFETIME_MS);
}
