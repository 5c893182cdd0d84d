// The Setup view: add a camera, enroll a person, and send a test alert.

import { getJson } from "../api.js";
import { h, renderBadge, renderHeading, setChildren } from "../dom.js";
import { renderButton } from "../feedback.js";
import { formatCount } from "../format.js";
import { runPeriodically } from "../polling.js";
import { createReceiverList } from "./alerts.js";
import { createCameraList } from "./cameras.js";
import { openEnrollmentDialog } from "./enrollment-dialog.js";

const PEOPLE_POLL_INTERVAL_MS = 10_000;
const STATE_BADGES = {
  done: ["success", "Done"],
  pending: ["neutral", "To do"],
  problem: ["warning", "Not working yet"],
  untested: ["neutral", "Send a test"],
  unknown: ["warning", "Unknown"],
};

export async function renderSetupView({ signal, state }) {
  const liveLink = h("a", { href: "#/live" }, "Open Live");
  const completionBanner = h(
    "p.banner.success",
    { role: "status" },
    "Setup is complete. ",
    liveLink,
  );
  const steps = [];

  /** The first step that is not done has the primary button. */
  function updateProgress() {
    const currentStep = steps.find((step) => step.state !== "done");
    for (const step of steps) {
      step.element.ariaCurrent = step === currentStep ? "step" : null;
      const isNextAction = step === currentStep && step.state === "pending";
      step.button?.classList.toggle("primary", isNextAction);
    }
    completionBanner.hidden = currentStep !== undefined;
  }

  function createStep(title, hint) {
    const badgeContainer = h("span");
    const heading = h("div", {}, h("h2", {}, title, " ", badgeContainer), h("p.muted", {}, hint));
    const step = {
      element: h("li.card"),
      setState(stepState) {
        step.state = stepState;
        setChildren(badgeContainer, renderBadge(...STATE_BADGES[stepState]));
        updateProgress();
      },
      setContent({ element, addButton }) {
        step.button = addButton;
        setChildren(step.element, h("div.step-heading", {}, heading, addButton), element);
        updateProgress();
      },
    };
    steps.push(step);
    return step;
  }

  await Promise.all([
    loadCameraStep(createStep("Camera", "You need its address, and its password if any."), signal),
    loadPersonStep(createStep("Person", "Anyone who is not enrolled is a stranger."), signal),
    loadAlertStep(createStep("Alerts", "Add a receiver, then send it a test."), signal, state),
  ]);
  const stepList = h(
    "ol.steps",
    {},
    steps.map(({ element }) => element),
  );
  const subtitle = "Do the steps in any order, and skip what you do not need";
  return [renderHeading("Setup", subtitle), stepList, completionBanner];
}

async function loadCameraStep(step, signal) {
  function onUpdate(cameras) {
    if (!cameras?.length) return step.setState(cameras ? "pending" : "unknown");
    const isWorking = cameras.some(({ state }) => ["live", "watching"].includes(state));
    step.setState(isWorking ? "done" : "problem");
  }
  step.setContent(await createCameraList({ signal, emptyState: h("div"), onUpdate }));
}

async function loadPersonStep(step, signal) {
  const element = h("div");

  async function updatePeople() {
    const { length: personCount } = await getJson("people", {}, signal);
    const text = `${formatCount(personCount, "person is", "people are")} enrolled.`;
    if (!personCount) setChildren(element);
    else if (element.textContent !== text) setChildren(element, h("a", { href: "#/people" }, text));
    step.setState(personCount ? "done" : "pending");
  }

  function showFailure() {
    setChildren(element);
    step.setState("unknown");
  }

  const refreshView = () => updatePeople().catch(showFailure);
  const enrollPerson = () => openEnrollmentDialog({ refreshView });
  await refreshView();
  runPeriodically(PEOPLE_POLL_INTERVAL_MS, signal, refreshView);
  step.setContent({ element, addButton: renderButton("button", "Add a person", enrollPerson) });
}

/** The server does not keep the result of a test, so `state` does. */
async function loadAlertStep(step, signal, state) {
  const testResults = (state.testResults ??= new Map());
  let receivers = null;

  function updateState() {
    const activeReceivers = receivers?.filter(({ origin }) => origin);
    if (!activeReceivers?.length) return step.setState(receivers ? "pending" : "unknown");
    const outcomes = activeReceivers.map(({ key, error, delivered_at: deliveredAt }) =>
      error ? false : (testResults.get(key) ?? (deliveredAt ? true : null)),
    );
    if (outcomes.includes(true)) step.setState("done");
    else step.setState(outcomes.includes(null) ? "untested" : "problem");
  }

  function onUpdate(items) {
    receivers = items;
    for (const key of testResults.keys())
      if (items?.every((item) => item.key !== key)) testResults.delete(key);
    updateState();
  }

  function onTest({ key, delivered }) {
    testResults.set(key, delivered);
    updateState();
  }

  step.setContent(await createReceiverList({ signal, emptyState: h("div"), onUpdate, onTest }));
}
