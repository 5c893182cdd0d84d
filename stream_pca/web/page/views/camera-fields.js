// The inputs of a camera's name, address, credentials and options.

import { h } from "../dom.js";
import { renderField, renderLiteralInput, renderSelect } from "../form-fields.js";

const DEFAULT_CAMERA = { name: "", url: "", verify_tls: true, rtsp_transport: "auto" };
const TRANSPORT_LABELS = { auto: "Automatic", tcp: "TCP", udp: "UDP" };
const URL_HINT = "A stream (rtsp://…), an HTTP snapshot or MJPEG URL, or a webcam number.";
const CREDENTIALS_HINT =
  "The saved credentials are not shown. They are kept, unless the scheme, host or port changes.";

/**
 * Return `{ elements, options, getChanges }` for `camera`, which is undefined for a new one.
 * `getChanges` returns the edited settings, with the credentials inside `url`.
 */
export function createCameraFields(camera = DEFAULT_CAMERA) {
  const renderNumberInput = (key, placeholder) =>
    h("input", { type: "number", step: "any", placeholder, value: camera[key] ?? "" });
  const inputs = {
    name: renderLiteralInput({ required: true, maxLength: 200, value: camera.name }),
    url: renderLiteralInput({ required: true, inputMode: "url", value: camera.url }),
    rotation_degrees: renderNumberInput("rotation_degrees", "Automatic"),
    aspect_ratio: renderLiteralInput({
      placeholder: "Automatic",
      value: camera.aspect_ratio ?? "",
    }),
    poll_interval_s: renderNumberInput("poll_interval_s", "1"),
    read_timeout_s: renderNumberInput("read_timeout_s", "Automatic"),
    rtsp_transport: renderSelect(TRANSPORT_LABELS, camera.rtsp_transport),
    verify_tls: h("input", { type: "checkbox", checked: camera.verify_tls }),
  };
  const placeholder = camera.has_credentials ? "Unchanged" : "Optional";
  const userInput = renderLiteralInput({ placeholder });
  const passwordInput = h("input", { type: "password", autocomplete: "new-password", placeholder });
  passwordInput.oninput = () => (userInput.required = passwordInput.value !== "");

  const readValues = () => Object.entries(inputs).map(([key, input]) => [key, readValue(input)]);
  const initialValues = Object.fromEntries(readValues());

  function getChanges() {
    const changes = readValues().filter(([key, value]) => value !== initialValues[key]);
    if (userInput.value || passwordInput.value) {
      const url = insertCredentials(inputs.url.value.trim(), userInput.value, passwordInput.value);
      changes.push(["url", url]);
    }
    return Object.fromEntries(changes);
  }

  const nameHint = camera.name
    ? "Earlier sightings keep the name that they have."
    : "Sightings and alerts show it, such as “front door”.";
  const elements = [
    renderField("Name", inputs.name, nameHint),
    renderField("Address", inputs.url, URL_HINT),
    h(
      "div.field-pair",
      {},
      renderField("User name", userInput),
      renderField("Password", passwordInput),
    ),
    camera.has_credentials && h("p.muted", {}, CREDENTIALS_HINT),
  ];
  const optionGrid = h(
    "div.field-pair",
    {},
    renderField("Rotation", inputs.rotation_degrees, "Degrees clockwise that make it upright."),
    renderField("Aspect ratio", inputs.aspect_ratio, "Such as 16:9, if the picture is squeezed."),
    renderField("Snapshot interval", inputs.poll_interval_s, "Seconds. Streams ignore it."),
    renderField("Timeout", inputs.read_timeout_s, "Seconds without a picture until it is offline."),
    renderField("RTSP transport", inputs.rtsp_transport),
    renderField("Verify the certificate", inputs.verify_tls, "Clear it for a self-signed one."),
  );
  const options = h("details", {}, h("summary", {}, "More options"), optionGrid);
  options.addEventListener("invalid", () => (options.open = true), true);
  return { elements, options, getChanges };
}

/** Null selects the default of a setting. */
function readValue(input) {
  if (input.type === "checkbox") return input.checked;
  if (input.value.trim() === "") return null;
  return input.type === "number" ? input.valueAsNumber : input.value.trim();
}

/** Replace any credentials in `url`. An empty `password` keeps the saved one. */
function insertCredentials(url, user, password) {
  const userinfo = encodeURIComponent(user) + (password && `:${encodeURIComponent(password)}`);
  return url.replace(/^(\w+:\/\/)([^/]*@)?/, (_, scheme) => `${scheme}${userinfo}@`);
}
