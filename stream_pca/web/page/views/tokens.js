// The Tokens view: create and revoke the named tokens.

import { deleteResource, postJson } from "../api.js";
import { focusFirstControl, h, renderBadge, renderEmptyState, renderHeading } from "../dom.js";
import { confirmAction, openDialog, renderButton, showToast } from "../feedback.js";
import { renderField, renderFieldset, renderLiteralInput } from "../form-fields.js";
import { capitalizeText, formatDate } from "../format.js";
import { createPolledList } from "../polled-list.js";
import { getCaller } from "../session.js";

const ROLE_HINTS = {
  viewer: "Sees cameras, people, sightings and attendance, and searches by photo.",
  operator: "Also enrolls, renames and merges people, and names and corrects sightings.",
  admin: "Also forgets and exports people, and manages cameras, alerts, tokens and the model.",
};

export async function renderTokensView({ signal }) {
  const hint = "Create one for each person or program, so that it can be revoked alone.";
  const list = await createPolledList({
    path: "tokens",
    label: "Tokens",
    signal,
    emptyState: renderEmptyState("tokens", "There is no named token yet", hint),
    getKey: ({ name, created_at: createdAt }) => `${createdAt} ${name}`,
    renderDetails: renderTokenDetails,
    renderActions: (token) =>
      renderButton("button.danger", "Revoke", () => confirmRevocation(token, list.reload), {
        ariaLabel: `Revoke ${token.name}`,
      }),
  });
  const createToken = () => openCreationDialog(list.reload);
  const createButton = renderButton("button.primary", "Create a token", createToken);
  const subtitle = "Sign-ins besides the primary token";
  return [renderHeading("Tokens", subtitle, createButton), list.element];
}

const isOwnToken = (name) => name === getCaller().token_name;

function renderTokenDetails({ name, role, created_at: createdAt }) {
  const caption = `Created ${formatDate(createdAt)}${isOwnToken(name) ? " · You use it" : ""}`;
  return [
    h("p", {}, h("strong", {}, name), " ", renderBadge("neutral", capitalizeText(role))),
    h("p.muted", {}, caption),
  ];
}

function openCreationDialog(reloadList) {
  const nameInput = renderLiteralInput({ required: true, maxLength: 200 });
  const roleInputs = Object.keys(ROLE_HINTS).map((value) =>
    h("input", { type: "radio", name: "role", value, checked: value === "viewer" }),
  );
  const renderRoleField = (input) =>
    renderField(capitalizeText(input.value), input, ROLE_HINTS[input.value]);
  let createdToken;
  confirmAction({
    title: "Create a token",
    description: "Its name stays in the audit log, so prefer “reception” to a person's name.",
    content: [
      renderField("Name", nameInput),
      renderFieldset("Role", roleInputs.map(renderRoleField)),
    ],
    submitLabel: "Create",
    onConfirm: async () => {
      const role = roleInputs.find(({ checked }) => checked).value;
      createdToken = await postJson("tokens", { name: nameInput.value, role });
    },
    onSuccess: () => {
      reloadList();
      showSecret(createdToken);
    },
  });
}

/** The secret is in the document only while this dialog is open. */
function showSecret({ name, token }) {
  const secretElement = h("code.secret", {}, token);
  const copyStatus = h("span.muted", { role: "status" });

  // `navigator.clipboard` does not exist on a page that another machine serves over plain HTTP.
  function copySecret() {
    getSelection().selectAllChildren(secretElement);
    copyStatus.textContent = document.execCommand("copy") ? "Copied." : "Copy the selected text.";
  }

  const form = h(
    "form",
    {},
    h("p", {}, "Copy it now. It cannot be shown again."),
    secretElement,
    h(
      "div.actions",
      {},
      copyStatus,
      h("button.primary", { type: "button", onclick: copySecret }, "Copy"),
      h("button", { type: "button", onclick: () => dialog.close() }, "Done"),
    ),
  );
  const dialog = openDialog(`The token for ${name}`, form);
  dialog.addEventListener("cancel", (event) => event.preventDefault()); // Escape would lose it
}

function confirmRevocation({ name, created_at }, reloadList) {
  const effect = isOwnToken(name)
    ? "You use this token, so you will be signed out."
    : "Every browser and program that uses it is signed out at once.";
  confirmAction({
    title: `Revoke ${name}?`,
    description: `${effect} This cannot be undone.`,
    submitLabel: "Revoke",
    isDestructive: true,
    onConfirm: () => deleteResource("tokens", { name, created_at }),
    onSuccess: () => {
      showToast(`Revoked ${name}.`);
      focusFirstControl();
      reloadList();
    },
  });
}
