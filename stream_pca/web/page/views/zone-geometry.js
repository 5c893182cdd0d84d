// Polygons whose vertices are `[x, y]`, in fractions of the picture. Edge i starts at vertex i.

const computeDistance = ([x1, y1], [x2, y2]) => Math.hypot(x2 - x1, y2 - y1);
const getEdge = (vertices, index) => [vertices[index], vertices[(index + 1) % vertices.length]];

/** `region` is null, a polygon, or a rectangle as `[left, top, width, height]`. */
export function convertToVertices(region) {
  if (!region || Array.isArray(region[0])) return region ?? [];
  const [left, top, width, height] = region;
  const [right, bottom] = [left + width, top + height];
  return [[left, top], [right, top], [right, bottom], [left, bottom]].map(roundVertex);
}

/** Clamp `vertex` to the picture, and round it to three decimals. */
export function roundVertex(vertex) {
  return vertex.map((fraction) => Math.round(1000 * Math.min(1, Math.max(0, fraction))) / 1000);
}

export function getEdgeMidpoint(vertices, index) {
  const [[x1, y1], [x2, y2]] = getEdge(vertices, index);
  return [(x1 + x2) / 2, (y1 + y2) / 2];
}

/** Return the edge at which inserting `vertex` lengthens the outline least. -1 if there is none. */
export function findNearestEdge(vertices, vertex) {
  const detours = vertices.map((_, index) => {
    const [start, end] = getEdge(vertices, index);
    const length = computeDistance(start, vertex) + computeDistance(vertex, end);
    return length - computeDistance(start, end);
  });
  return detours.lastIndexOf(Math.min(...detours));
}
