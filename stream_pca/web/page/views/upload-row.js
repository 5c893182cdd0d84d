// One file of the enrollment dialog: its faces, the selected one, and the server's messages.

import { h, renderBadge, renderIcon, setChildren } from "../dom.js";
import { formatCount, formatSentence } from "../format.js";

let radioGroupCount = 0;

export class UploadRow {
  isPreviewed = false;
  /** The numbers of the selected and of the enrolled face, from 1 at the left, or null. */
  selectedFace = null;
  enrolledFace = null;
  #choices = [];
  #isDuplicate = false;
  #status = h("span");
  #details = h("div.upload-details");

  constructor(file, { onChange, onRemove }) {
    this.file = file;
    this.onChange = onChange;
    const labels = { ariaLabel: `Remove ${file.name}`, title: "Remove from the list" };
    const properties = { type: "button", onclick: () => onRemove(this), ...labels };
    this.removeButton = h("button.borderless", properties, renderIcon("close"));
    const children = [h("span", {}, file.name), this.#status, this.removeButton, this.#details];
    this.element = h("li", {}, children);
    this.#updateStatus();
  }

  get isPending() {
    return this.selectedFace !== null && this.selectedFace !== this.enrolledFace;
  }

  get needsChoice() {
    return this.selectedFace === null && this.#choices.some(({ picture }) => picture);
  }

  /** Show this file's part of a response. A file with neither part repeats an earlier file. */
  showResult({ selection, refusal, hints = [] }, isEnrolled = false) {
    this.isPreviewed = true;
    this.#isDuplicate = !selection && !refusal;
    this.#choices = selection?.choices ?? [];
    this.selectedFace = selection?.face ?? null;
    if (isEnrolled) this.enrolledFace = this.selectedFace;
    const usableChoices = this.#choices.filter(({ picture }) => picture);
    const unusableCount = usableChoices.length && this.#choices.length - usableChoices.length;
    const notes = [
      usableChoices.length > 1 && "Only the marked face is enrolled. You can choose another.",
      unusableCount && `Too poor to enroll: ${formatCount(unusableCount, "other face")}.`,
    ];
    const renderDiagnostic = ({ message }) => h("p.diagnostic", {}, formatSentence(message));
    setChildren(
      this.#details,
      usableChoices.length > 0 && this.#renderChoices(usableChoices),
      notes.map((note) => note && h("p.muted", {}, note)),
      [refusal, ...hints].filter(Boolean).map(renderDiagnostic),
    );
    this.#updateStatus();
  }

  #renderChoices(choices) {
    const name = `upload-${(radioGroupCount += 1)}`;
    const renderChoice = ({ face, picture }) => {
      const onchange = () => {
        this.selectedFace = face;
        // The server's messages concern the previous selection.
        for (const message of this.#details.querySelectorAll("p.diagnostic")) message.remove();
        this.#updateStatus();
        this.onChange();
      };
      const checked = face === this.selectedFace;
      const ariaLabel = `Face ${face} from the left`;
      const input = h("input", { type: "radio", name, checked, ariaLabel, onchange });
      return h("label", {}, input, h("span.face", {}, h("img", { src: picture, alt: "" })));
    };
    const properties = { role: "radiogroup", ariaLabel: `Faces in ${this.file.name}` };
    return h("div.choices.face-options", properties, choices.map(renderChoice));
  }

  #updateStatus() {
    setChildren(this.#status, renderBadge(...this.#getStatus()));
    this.removeButton.hidden = this.enrolledFace !== null;
  }

  #getStatus() {
    if (!this.isPreviewed) return ["neutral", "Checking"];
    if (this.#isDuplicate) return ["neutral", "Duplicate"];
    if (this.needsChoice) return ["warning", "Choose a face"];
    if (this.selectedFace === null) return ["error", "Refused"];
    if (!this.isPending) return ["success", "Enrolled"];
    return this.enrolledFace === null ? ["neutral", "Ready"] : ["warning", "Not saved"];
  }
}
