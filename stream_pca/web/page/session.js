// The signed-in caller and its role. The server enforces roles; the page only hides controls.

import { getJson } from "./api.js";

const ROLES = ["viewer", "operator", "admin"];

let caller = null;

export async function loadCaller(signal) {
  caller ??= await getJson("session", {}, signal);
}

/** Return `{ role, token_name }`, or null before `loadCaller` has resolved. */
export const getCaller = () => caller;

export function clearCaller() {
  caller = null;
}

/** Return whether the caller has `leastRole` or a higher role. */
export const hasRole = (leastRole) => ROLES.indexOf(caller?.role) >= ROLES.indexOf(leastRole);
