// Files that are dropped on the page.

/** Pass dropped files to the open dialog as a `files` event, or else to `onFiles`. */
export function listenForFileDrops(signal, onFiles) {
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  const handleDrop = (event) => {
    if (!hasFiles(event) || event.defaultPrevented) return; // another listener has the files
    event.preventDefault();
    const dialog = document.querySelector("dialog");
    const files = [...event.dataTransfer.files];
    if (dialog) dialog.dispatchEvent(new CustomEvent("files", { detail: files }));
    else onFiles(files);
  };
  addEventListener("dragover", (event) => hasFiles(event) && event.preventDefault(), { signal });
  addEventListener("drop", handleDrop, { signal });
}
