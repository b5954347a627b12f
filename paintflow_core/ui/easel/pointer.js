// Turns the mouse, a pen and fingers into marks, pans and zooms.

const STEP = 1.5; // CSS pixels between a stroke's points
const PINCH_MS = 250; // a second finger this soon after the first means a pinch, not a stroke
const PEN_ERASER = 32; // in PointerEvent.buttons

const rounded = (value) => Math.round(value * 100) / 100;

export class Pointer {
  constructor(easel) {
    this.easel = easel;
    this.view = easel.view;
    this.dragging = new Map(); // the pointers that pan or pinch, and where they are
    this.live = null; // the mark being drawn
    easel.listen(easel.stage, "pointerdown", (event) => this.down(event));
    easel.listen(easel.stage, "pointermove", (event) => this.move(event));
    // A stroke that the system interrupts is kept as far as it got.
    for (const name of ["pointerup", "pointercancel", "lostpointercapture"]) {
      easel.listen(easel.stage, name, (event) => this.up(event));
    }
    easel.listen(easel.stage, "pointerleave", () => easel.moveCursor(null));
    easel.listen(easel.stage, "contextmenu", (event) => event.preventDefault());
    easel.listen(easel.stage, "wheel", (event) => this.wheel(event), { passive: false });
  }

  down(event) {
    const { easel } = this;
    if (event.target.closest("button, [role=slider]")) return;
    const at = this.view.onStage(event);
    const touch = event.pointerType === "touch";
    if (event.pointerType === "pen") this.takeUpPen();
    if (this.live && !(touch && this.drawer.touch)) return; // a palm beside the pen
    easel.stage.focus({ preventScroll: true });
    easel.stage.setPointerCapture(event.pointerId);
    if (this.live) this.becomePinch(event);
    const pans = easel.tool === "pan" || easel.spaceHeld || event.button === 1;
    if (pans || (touch && (this.hasPen || this.dragging.size))) this.dragging.set(event.pointerId, at);
    else this.begin(event, at);
    easel.refresh();
  }

  // From now on fingers only pan and zoom. Whatever touches already is the painter's palm.
  takeUpPen() {
    this.hasPen = true;
    this.dragging.clear();
    if (this.drawer?.touch) this.drop();
  }

  becomePinch(event) {
    this.dragging.set(this.drawer.id, this.drawer.at);
    if (event.timeStamp - this.drawer.since > PINCH_MS) this.finish();
    else this.drop();
  }

  drop() {
    if (!this.live) return;
    this.easel.layers[this.live.layer].forget();
    this.live = null;
    this.easel.refresh();
  }

  begin(event, at) {
    const { tool, layer, colour } = this.easel;
    const erase = tool === "eraser" || event.altKey || event.button === 2 || Boolean(event.buttons & PEN_ERASER);
    this.drawer = { id: event.pointerId, touch: event.pointerType === "touch", since: event.timeStamp, tool, at };
    const kind = tool === "brush" || tool === "eraser" ? "stroke" : "area";
    this.live = { kind, layer, erase, points: [], ...(layer === "colours" && { colour }) };
    this.easel.reveal(layer);
    this.extend(event);
  }

  extend(event, step = STEP) {
    const { live, drawer, view } = this;
    const at = view.onStage(event);
    if (live.points.length && Math.hypot(at[0] - drawer.at[0], at[1] - drawer.at[1]) < step) return;
    drawer.at = at;
    const [x, y] = view.toCanvas(at).map(rounded);
    if (drawer.tool === "rectangle") {
      const [left, top] = live.points[0] ?? [x, y];
      live.points = [
        [left, top],
        [x, top],
        [x, y],
        [left, y],
      ].map((corner) => corner.map(Math.round));
    } else if (live.kind === "area") live.points.push([x, y]);
    else {
      const weight = event.pointerType === "pen" ? 0.1 + 0.9 * event.pressure : 1;
      live.points.push([x, y, rounded(Math.max(0.5, (weight * this.easel.size) / 2))]);
      this.easel.layers[live.layer].drawPiece(live, live.points.slice(-2));
    }
  }

  move(event) {
    if (this.dragging.has(event.pointerId)) this.drag(event);
    else if (this.live && event.pointerId === this.drawer.id) {
      const finer = event.getCoalescedEvents?.() ?? [];
      for (const each of finer.length ? finer : [event]) this.extend(each);
      if (this.live.kind === "area") this.easel.drawOutline();
    }
    this.easel.moveCursor(event.pointerType === "touch" ? null : this.view.onStage(event));
  }

  drag(event) {
    const before = this.dragging.get(event.pointerId);
    const after = this.view.onStage(event);
    const other = [...this.dragging].find(([id]) => id !== event.pointerId)?.[1];
    this.dragging.set(event.pointerId, after);
    const share = other ? 0.5 : 1;
    this.view.pan((after[0] - before[0]) * share, (after[1] - before[1]) * share);
    if (other) {
      const span = ([x, y]) => Math.max(1, Math.hypot(x - other[0], y - other[1]));
      this.view.zoomBy(span(after) / span(before), [(after[0] + other[0]) / 2, (after[1] + other[1]) / 2]);
    }
    this.easel.refreshSoon();
  }

  up(event) {
    if (this.dragging.delete(event.pointerId)) this.easel.refresh();
    else if (this.live && event.pointerId === this.drawer.id) {
      if (event.type === "pointerup" && event.pointerType === "mouse") this.extend(event, 0.1);
      this.finish();
    }
  }

  finish() {
    const { live: mark, easel } = this;
    this.live = null;
    const [first] = mark.points;
    if (this.drawer.tool === "select") easel.link.post({ type: "select", point: first, erase: mark.erase });
    else if (mark.kind === "stroke") easel.add(mark);
    else if (!mark.points.some(([x, y]) => x !== first[0] && y !== first[1]))
      easel.refresh(); // encloses nothing
    else if (mark.layer !== "sketch" || mark.erase) easel.add(mark);
    else easel.add({ ...mark, kind: "stroke", points: [...mark.points, first].map((at) => [...at, easel.size / 2]) });
  }

  wheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    const rate = event.ctrlKey ? 0.01 : 0.002; // a pinch on a trackpad comes as small turns with Ctrl
    this.view.zoomBy(Math.exp(Math.min(0.3, Math.max(-0.3, -pixels * rate))), this.view.onStage(event));
    this.easel.refreshSoon();
  }
}
