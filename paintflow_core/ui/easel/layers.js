// Shows the marks of one layer. This is for the eye only: the pixels that are painted come from `drawing.py`.

const DRAWN_HERE = ["stroke", "area", "invert", "clear"]; // for any other mark the server sends the layer's picture

// Discs at the points, joined by quadrilaterals that all wind the same way.
function strokePath(points) {
  const path = new Path2D();
  points.forEach(([x, y, r], i) => {
    path.moveTo(x + r, y);
    path.arc(x, y, r, 0, 2 * Math.PI);
    const [px, py, pr] = points[i - 1] ?? [x, y, r];
    const length = Math.hypot(x - px, y - py);
    if (!length) return;
    const [nx, ny] = [(y - py) / length, (px - x) / length];
    path.moveTo(px + nx * pr, py + ny * pr);
    path.lineTo(x + nx * r, y + ny * r);
    path.lineTo(x - nx * r, y - ny * r);
    path.lineTo(px - nx * pr, py - ny * pr);
    path.closePath();
  });
  return path;
}

export function areaPath(points) {
  const path = new Path2D();
  for (const [x, y] of points) path.lineTo(x, y);
  path.closePath();
  return path;
}

// Stripes of two tones show on paint of any colour. They keep their size on the screen.
function hatching(context, density) {
  const side = Math.round(9 * density);
  const tile = new OffscreenCanvas(side, side).getContext("2d");
  Object.assign(tile, { fillStyle: "#f0387a", strokeStyle: "#ffd9e6", lineWidth: 1.3 * density });
  tile.fillRect(0, 0, side, side);
  for (const x of [0, side, 2 * side]) tile.stroke(new Path2D(`M${x + side} ${-side}L${x - 2 * side} ${2 * side}`));
  const pattern = context.createPattern(tile.canvas, "repeat");
  pattern.setTransform(context.getTransform().inverse());
  return pattern;
}

export class LayerView {
  constructor(name, element, view, link) {
    Object.assign(this, { name, element, view, link });
    this.marks = [];
    this.paths = new WeakMap();
    this.shown = { key: null, ids: [] };
  }

  // Keeps this layer's marks since it was last cleared.
  take(marks) {
    const own = marks.filter((mark) => mark.layer === this.name);
    this.marks = own.slice(own.findLastIndex((mark) => mark.kind === "clear") + 1);
  }

  get empty() {
    return this.marks.every((mark) => mark.erase);
  }

  wanted() {
    const last = this.marks.findLast((mark) => !DRAWN_HERE.includes(mark.kind));
    return last ? [`layer:${last.id}`] : [];
  }

  // Only new marks are drawn, unless the view has moved or a mark has gone.
  draw(live) {
    const start = this.marks.findLastIndex((mark) => this.link.picture(`layer:${mark.id}`));
    const marks = this.marks.slice(Math.max(0, start));
    const key = `${this.view.key} ${start}`;
    const extended = key === this.shown.key && this.shown.ids.every((id, i) => id === marks[i]?.id);
    if (!extended) {
      this.context = this.view.blankOnCanvas(this.element);
      this.ink = this.name === "mask" ? hatching(this.context, this.view.density) : this.name === "sketch" && "#16130f";
    }
    for (const mark of marks.slice(extended ? this.shown.ids.length : 0)) this.drawMark(mark);
    this.shown = { key, ids: marks.map((mark) => mark.id) };
    if (!extended && live?.layer === this.name && live.kind === "stroke") this.drawPiece(live, live.points);
  }

  forget() {
    this.shown.key = null;
  }

  drawPiece(stroke, points) {
    this.fill(stroke, strokePath(points));
  }

  drawMark(mark) {
    const { context } = this;
    if (mark.kind === "stroke" || mark.kind === "area") {
      if (!this.paths.has(mark)) this.paths.set(mark, (mark.kind === "stroke" ? strokePath : areaPath)(mark.points));
      this.fill(mark, this.paths.get(mark));
    } else if (mark.kind === "invert") {
      Object.assign(context, { globalCompositeOperation: "xor", fillStyle: this.ink });
      context.fillRect(0, 0, ...this.view.size);
    } else {
      const { bitmap, box } = this.link.picture(`layer:${mark.id}`) ?? {};
      if (!bitmap) return;
      Object.assign(context, { globalCompositeOperation: "source-over", imageSmoothingQuality: "high" });
      context.drawImage(bitmap, box[0], box[1], box[2] - box[0], box[3] - box[1]);
      if (!this.ink) return;
      Object.assign(context, { globalCompositeOperation: "source-in", fillStyle: this.ink });
      context.fillRect(0, 0, ...this.view.size);
    }
  }

  fill(mark, path) {
    this.context.globalCompositeOperation = mark.erase ? "destination-out" : "source-over";
    this.context.fillStyle = this.ink || mark.colour;
    this.context.fill(path, mark.kind === "area" ? "evenodd" : "nonzero");
  }
}
