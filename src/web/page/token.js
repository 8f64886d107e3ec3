// The token: taken from the address or asked for, and kept for this origin. A cookie would also go to
// other users' servers on this machine, for cookies ignore ports.

import { find, write } from "./dom.js";

const KEY = "token";
let token = "";

/** @param {string | null} given Null to take the stored one. */
function keep(given) {
  token = given ?? "";
  try {
    if (given === null) token = localStorage.getItem(KEY) ?? "";
    else localStorage.setItem(KEY, given);
  } catch {
    // Storage is blocked, so it lasts as long as the page.
  }
}

keep(new URLSearchParams(location.search).get(KEY));
// It has no place on a projector.
history.replaceState(null, "", location.pathname);

export const encodedToken = () => encodeURIComponent(token);

/** @param {boolean} locked Whether the server has refused the token. */
export function showLock(locked) {
  if (document.body.classList.contains("locked") !== locked) {
    document.body.classList.toggle("locked", locked);
    find("#token").focus();
  }
  if (locked) write(find("#lock-title"), token ? "That token is wrong or out of date" : "This page needs the token");
}

find("#lock").onsubmit = (event) => {
  event.preventDefault();
  const field = /** @type {HTMLInputElement} */ (find("#token"));
  keep(field.value.trim());
  field.value = "";
  write(find("#lock-title"), "Checking…");
};
