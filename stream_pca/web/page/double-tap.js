// Suppression of repeated activations. The first one may move another button under the pointer.

const DOUBLE_TAP_INTERVAL_MS = 500;
const DOUBLE_TAP_RADIUS_PX = 32;

export function suppressDoubleTaps() {
  let isTouch = false;
  let previousClick = null;

  // `detail` counts mouse clicks, but not every browser counts taps.
  const isSecondTap = ({ timeStamp, clientX, clientY }) =>
    isTouch &&
    previousClick !== null &&
    timeStamp - previousClick.timeStamp < DOUBLE_TAP_INTERVAL_MS &&
    Math.hypot(clientX - previousClick.clientX, clientY - previousClick.clientY) <
      DOUBLE_TAP_RADIUS_PX;

  function cancelButtonEvent(event) {
    if (!event.target.closest("button")) return;
    event.preventDefault();
    event.stopPropagation();
  }

  function handleClick(event) {
    if (event.detail === 0) return; // from the keyboard or from a script
    if (event.detail > 1 || isSecondTap(event)) cancelButtonEvent(event);
    previousClick = event;
  }

  function handleKeyDown(event) {
    if (event.repeat && event.key === "Enter") cancelButtonEvent(event);
  }

  addEventListener("pointerdown", (event) => (isTouch = event.pointerType !== "mouse"), true);
  addEventListener("click", handleClick, true);
  addEventListener("keydown", handleKeyDown, true);
}
