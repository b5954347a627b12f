// Where the painting lies on the stage. "Canvas" points are the painting's pixels; "stage" points are CSS pixels.

const MARGIN = 14;
const MAX_ZOOM = 32;

export class View {
  constructor(stage) {
    this.stage = stage;
    this.fitted = true;
  }

  // Call when the stage or the canvas has changed size.
  measure(size) {
    if (String(size) !== String(this.size)) this.fitted = true;
    this.size = size;
    this.width = this.stage.clientWidth;
    this.height = this.stage.clientHeight;
    this.density = devicePixelRatio;
    if (this.fitted) this.fit();
  }

  get fitScale() {
    const room = [this.width - 2 * MARGIN, this.height - 2 * MARGIN];
    return Math.max(1e-4, Math.min(room[0] / this.size[0], room[1] / this.size[1]));
  }

  // At 1, a pixel of the painting is a pixel of the screen.
  get zoom() {
    return this.scale * this.density;
  }

  get key() {
    return [this.scale, this.x, this.y, this.width, this.height, this.density].join();
  }

  fit() {
    this.scale = this.fitScale;
    this.x = (this.width - this.size[0] * this.scale) / 2;
    this.y = (this.height - this.size[1] * this.scale) / 2;
    this.pan(0, 0);
    this.fitted = true;
  }

  zoomBy(factor, [x, y] = [this.width / 2, this.height / 2]) {
    const least = Math.min(this.fitScale / 2, 1 / this.density);
    const scale = Math.min(Math.max(this.scale * factor, least), Math.max(MAX_ZOOM, this.fitScale));
    const grown = scale / this.scale;
    this.scale = scale;
    this.pan((x - this.x) * (1 - grown), (y - this.y) * (1 - grown));
  }

  // Some of the painting always stays in sight.
  pan(dx, dy) {
    const keep = (at, length, room) => Math.min(Math.max(at, 40 - length * this.scale), room - 40);
    this.x = keep(this.x + dx, this.size[0], this.width);
    this.y = keep(this.y + dy, this.size[1], this.height);
    this.fitted = false;
  }

  // The painting's corner sits on a whole pixel of the screen, or 100% would be blurred.
  get origin() {
    return [this.x, this.y].map((at) => Math.round(at * this.density) / this.density);
  }

  onStage(event) {
    const { left, top } = this.stage.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  toCanvas([x, y]) {
    const [left, top] = this.origin;
    return [(x - left) / this.scale, (y - top) / this.scale];
  }

  toStage([x, y]) {
    const [left, top] = this.origin;
    return [left + x * this.scale, top + y * this.scale];
  }

  // A box of the canvas as [x, y, width, height] in whole pixels of the screen, so that tiles meet without seams.
  toScreen([x0, y0, x1, y1]) {
    const [a, b, c, d] = [...this.toStage([x0, y0]), ...this.toStage([x1, y1])].map((at) =>
      Math.round(at * this.density),
    );
    return [a, b, c - a, d - b];
  }

  get visible() {
    return [...this.toCanvas([0, 0]), ...this.toCanvas([this.width, this.height])];
  }

  // An empty drawing context that covers the stage, in pixels of the screen.
  blank(element) {
    const [width, height] = [this.width, this.height].map((side) => Math.ceil(side * this.density));
    if (element.width !== width || element.height !== height) {
      Object.assign(element, { width, height });
      Object.assign(element.style, { width: `${width / this.density}px`, height: `${height / this.density}px` });
    }
    const context = element.getContext("2d");
    context.reset();
    return context;
  }

  // The same, in pixels of the canvas and clipped to it.
  blankOnCanvas(element) {
    const context = this.blank(element);
    context.setTransform(this.zoom, 0, 0, this.zoom, ...this.origin.map((at) => at * this.density));
    context.rect(0, 0, ...this.size);
    context.clip();
    return context;
  }
}
