// The file chooser and the file list of the enrollment dialog. Each added file is previewed.

import { focusFirstControl, h, renderIcon } from "../dom.js";
import { previewRows } from "./enrollment-requests.js";
import { UploadRow } from "./upload-row.js";

const ACCEPTED_TYPES = "image/*,video/*,.heic,.heif";

/** `getName` returns the enrolled person's name, if any. `onError` receives a failed preview. */
export function createUploadList({ signal, getName, onChange, onError }) {
  const rows = new Set();
  const list = h("ul.uploads", { ariaLive: "polite" });
  let latestPreview = Promise.resolve();

  /** Preview the files that have no result yet, after any preview that is in progress. */
  function completePreviews() {
    async function sendPreview() {
      const newRows = [...rows].filter(({ isPreviewed }) => !isPreviewed);
      if (newRows.length) await previewRows(newRows, getName(), signal);
      onChange();
    }
    return (latestPreview = latestPreview.then(sendPreview, sendPreview));
  }

  function addFiles(files) {
    for (const file of files) {
      const row = new UploadRow(file, { onChange, onRemove: removeRow });
      rows.add(row);
      list.append(row.element);
    }
    onChange();
    completePreviews().catch(onError);
  }

  function removeRow(row) {
    rows.delete(row);
    row.element.remove();
    focusFirstControl(dropzone);
    onChange();
  }

  const fileInput = h("input.visually-hidden", {
    type: "file",
    multiple: true,
    accept: ACCEPTED_TYPES,
    onchange() {
      addFiles([...fileInput.files]);
      fileInput.value = "";
    },
  });
  const instructions = [
    h("strong", {}, "Drop photos or a video, or choose files"),
    h("span.muted", {}, "A few photos from different days work best."),
  ];
  const dropzone = h("label.dropzone", {}, fileInput, renderIcon("upload"), instructions);
  const element = h("div", {}, dropzone, list);
  return { element, getRows: () => [...rows], addFiles, completePreviews };
}
