// The notice of a store with gradient features, which starts its conversion and shows the progress.

import { getJson, postJson } from "../api.js";
import { h } from "../dom.js";
import { confirmAction, showToast } from "../feedback.js";
import { formatSentence } from "../format.js";
import { POLL_TIMEOUT_MS, runPeriodically } from "../polling.js";
import { hasRole } from "../session.js";

const PROGRESS_INTERVAL_MS = 1000;
/** A command can convert the store too, without the server's conversion job. */
const FEATURES_INTERVAL_MS = 30_000;
const DESCRIPTION =
  "This downloads about 40 MB, and recomputes every stored face. Recognition continues " +
  "meanwhile, and nobody has to enroll again.";

/** Resolve to the notice, or to null if no conversion is advisable. */
export async function renderConversionNotice(signal, refreshView) {
  const loadAdvice = async () => (await getJson("model/features", {}, signal)).conversion_advice;
  const loadStatus = () => getJson("model/conversion", {}, signal, { timeoutMs: POLL_TIMEOUT_MS });
  const advice = await loadAdvice();
  if (!advice) return null;

  const button = h(
    "button",
    { type: "button", onclick: confirmConversion },
    "Convert to neural features",
  );
  const progressBar = h("progress", { ariaLabel: "Progress of this step" });
  const stepLabel = h("p.muted", { role: "status" });
  const progressElement = h("div.conversion-progress", {}, stepLabel, progressBar);
  const errorElement = h("p.error-message", { role: "alert" });
  const adminHint = !hasRole("admin") && h("p.muted", {}, "An admin can convert the store.");
  const text = h("div", {}, h("p", {}, formatSentence(advice)), adminHint);
  const children = [text, hasRole("admin") && button, progressElement, errorElement];
  const notice = h("aside.card.notice", { ariaLabel: "Features", tabIndex: -1 }, children);
  let [currentState, startCount] = ["idle", 0];

  function showStatus({ state, step, step_fraction: fraction, error }) {
    if (state === "idle" && currentState === "running")
      errorElement.textContent = "The server restarted before the conversion finished.";
    else if (state !== "idle") setText(errorElement, error ? formatSentence(error) : "");
    currentState = state;
    button.hidden = state === "running";
    progressElement.hidden = state !== "running";
    setText(stepLabel, `Converting: ${step ?? "starting"}`);
    if (fraction === null) progressBar.removeAttribute("value");
    else progressBar.value = fraction;
  }

  function showUnknownProgress() {
    setText(stepLabel, "The progress is unknown, because the server does not respond.");
    progressBar.removeAttribute("value");
  }

  /** Return whether the store has been converted, and if so remove the notice. */
  async function checkFeatures() {
    if (await loadAdvice()) return false;
    showToast("The store uses neural features.");
    refreshView();
    return true;
  }

  async function updateStatus() {
    const previousStartCount = startCount;
    const status = await loadStatus();
    if (startCount !== previousStartCount) return; // the response may precede that start
    const hasEnded = status.state !== currentState && status.state !== "running";
    if (!(hasEnded && (await checkFeatures()))) showStatus(status);
  }

  function confirmConversion() {
    confirmAction({
      title: "Convert to neural features?",
      description: DESCRIPTION,
      submitLabel: "Convert",
      onConfirm: async () => {
        showStatus(await postJson("model/conversion"));
        startCount += 1;
      },
      onSuccess: () => notice.focus(),
    });
  }

  showStatus(await loadStatus());
  runPeriodically(PROGRESS_INTERVAL_MS, signal, updateStatus, showUnknownProgress);
  runPeriodically(FEATURES_INTERVAL_MS, signal, checkFeatures);
  return notice;
}

/** A screen reader announces a live region again whenever its text node is replaced. */
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
