// The requests that preview and enroll the files of `UploadRow`s, within the server's size limit.

import { getJson, sendRequest } from "../api.js";

const MAX_FILES_PER_REQUEST = 500;
const PART_OVERHEAD_BYTES = 400; // upper bound of the multipart headers of one file

/** Show the faces of each of `rows`. Nothing is stored. `name` is undefined for a new person. */
export async function previewRows(rows, name, signal) {
  const maxBytes = await loadSizeLimit(signal);
  const refusal = { message: `it is over the limit of ${maxBytes / 1e6} MB` };
  for (const row of rows) if (getPartSize(row) > maxBytes) row.showResult({ refusal });
  const remainingRows = rows.filter(({ isPreviewed }) => !isPreviewed);
  for (const batch of splitIntoBatches(remainingRows, maxBytes))
    showResults(batch, await postBatch("people/preview", batch, { name }, signal), false);
}

/**
 * Enroll the selected face of each of `rows`, and yield the response to each request.
 * Rows that fit the size limit together are enrolled in one transaction.
 * `target` is `{ name, person_id }` or `{ name, create_only }`.
 */
export async function* enrollRows(rows, target, signal) {
  for (const batch of splitIntoBatches(rows, await loadSizeLimit(signal))) {
    const faces = batch.map(({ selectedFace }) => selectedFace);
    const result = await postBatch("people", batch, { ...target, faces }, signal);
    if (result.person_id) target = { name: result.name, person_id: result.person_id };
    showResults(batch, result, true);
    yield result;
  }
}

const loadSizeLimit = async (signal) => (await getJson("limits", {}, signal)).max_upload_bytes;
const getPartSize = ({ file }) => file.size + PART_OVERHEAD_BYTES;

/** Each file is sent with its index as the file name, because file names are not unique. */
async function postBatch(path, batch, query, signal) {
  const body = new FormData();
  batch.forEach(({ file }, index) => body.append("file", file, String(index)));
  return (await sendRequest(path, { method: "POST", query, body, signal })).json();
}

function showResults(batch, { selections, refused, hints }, isEnrolled) {
  batch.forEach((row, index) => {
    const isForRow = ({ file }) => file === String(index);
    const [selection, refusal] = [selections.find(isForRow), refused.find(isForRow)];
    row.showResult({ selection, refusal, hints: hints.filter(isForRow) }, isEnrolled);
  });
}

/** Batches are as large as possible: unambiguous photos identify the subject of the others. */
function splitIntoBatches(rows, maxBytes) {
  const batches = [];
  let remainingBytes = 0;
  for (const row of rows) {
    if (getPartSize(row) > remainingBytes || batches.at(-1).length === MAX_FILES_PER_REQUEST) {
      batches.push([]);
      remainingBytes = maxBytes;
    }
    batches.at(-1).push(row);
    remainingBytes -= getPartSize(row);
  }
  return batches;
}
