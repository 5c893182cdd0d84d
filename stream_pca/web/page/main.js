// The entry point: sign-in, and the global event listeners.

import { isSignedIn, signIn, signOut } from "./api.js";
import { monitorConnection } from "./connection.js";
import { suppressDoubleTaps } from "./double-tap.js";
import { handleUndoShortcut, runAction } from "./feedback.js";
import { handleBackLinkClick } from "./history.js";
import { refreshCurrentView, showCurrentView } from "./router.js";
import { clearCaller } from "./session.js";

const [signInForm, app] = ["#sign-in", "#app"].map((selector) => document.querySelector(selector));

function showPage() {
  signInForm.hidden = isSignedIn();
  app.hidden = !isSignedIn();
  if (isSignedIn()) showCurrentView();
  else signInForm.token.focus();
}

function submitToken(token) {
  async function startSession() {
    await signIn(token.trim());
    clearCaller();
  }
  const errorElement = signInForm.querySelector(".error-message");
  return runAction(signInForm.querySelector("button"), startSession, errorElement);
}

async function handleNavigation() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token !== null) {
    history.replaceState(null, "", "#/live");
    await submitToken(token);
  }
  showPage();
}

signInForm.onsubmit = async (event) => {
  event.preventDefault();
  await submitToken(signInForm.token.value);
  signInForm.reset();
  showPage();
};
document.querySelector("#sign-out").onclick = (event) => runAction(event.currentTarget, signOut);
addEventListener("hashchange", handleNavigation);
addEventListener("staleview", refreshCurrentView);
addEventListener("click", handleBackLinkClick);
addEventListener("keydown", handleUndoShortcut);
addEventListener("storage", () => location.reload()); // another tab has signed in or out
suppressDoubleTaps();
monitorConnection(document.querySelector("#connection"));
handleNavigation();
