// The easel: what the painter holds, and what is on the stage. Streamlit calls the default export with each new state.

import { connectControls } from "./controls.js";
import { LayerView, areaPath } from "./layers.js";
import { Link } from "./link.js";
import { Pointer } from "./pointer.js";
import { Strip } from "./strips.js";
import { Tiles } from "./tiles.js";
import { View } from "./view.js";

const FIRST_SIZES = { mask: 1 / 10, sketch: 1 / 180, colours: 1 / 18, eraser: 1 / 18 }; // of the shorter side
const GRIP = 44; // the height that the grip of the wipe takes
const HINTS = {
  mask: "Mask: mark the part to repaint. Nothing outside it will change.",
  sketch: "Sketch: draw the subject's outline. Lines inside it guide the strokes.",
  colours: "Colours: dab on rough colour where you want it.",
  select: "Click a thing in the painting to mask it. Alt-click takes it out of the mask.",
};

class Easel {
  constructor(host, state) {
    this.painting = state.painting;
    this.root = host.querySelector("template#easel").content.firstElementChild.cloneNode(true);
    host.append(this.root);
    this.listening = new AbortController();
    this.stage = this.find("#stage");
    this.view = new View(this.stage);
    this.link = new Link(state.painting, this);
    this.tiles = new Tiles(this.find("#paint"), this.view, this.link);
    const layerView = (name) => [name, new LayerView(name, this.find(`canvas#${name}`), this.view, this.link)];
    this.layers = Object.fromEntries(["mask", "sketch", "colours"].map(layerView));
    this.history = new Strip(this, this.find("#history"), "step", (id) => this.link.post({ type: "go", id }));
    this.variations = new Strip(this, this.find("#variations"), "variation", (id) =>
      this.link.post({ type: "pick", id }),
    );
    Object.assign(this, {
      tool: "brush",
      layer: "mask",
      colour: this.find("#colour").value,
      sizes: {},
      undoneAt: 0,
      hidden: new Set(),
    });
    this.takeUp(window.lastEasel);
    this.pointer = new Pointer(this);
    connectControls(this);
    this.resizing = new ResizeObserver(() => this.refresh());
    this.resizing.observe(this.stage);
  }

  find(selector) {
    return this.root.querySelector(selector);
  }

  listen(target, name, handler, options = {}) {
    target.addEventListener(name, handler, { ...options, signal: this.listening.signal });
  }

  // Streamlit makes the easel anew after a visit to another page, and now and then when runs overlap.
  takeUp(last) {
    if (last?.painting !== this.painting) return;
    Object.assign(this, last.held);
    Object.assign(this.view, last.view);
    this.find("#colour").value = this.colour;
  }

  close() {
    if (this.pointer.live) this.pointer.finish(); // the next easel sends it
    const { painting, tool, layer, colour, sizes } = this;
    const { size, scale, x, y, fitted } = this.view;
    window.lastEasel = { painting, held: { tool, layer, colour, sizes }, view: { size, scale, x, y, fitted } };
    this.listening.abort();
    this.resizing.disconnect();
    this.link.close();
    this.root.remove();
  }

  get sizeName() {
    return this.tool === "eraser" ? "eraser" : this.layer;
  }

  get largestSize() {
    return Math.max(8, Math.max(...this.view.size) / 3);
  }

  // The brush's diameter, in pixels of the canvas.
  get size() {
    return (
      this.sizes[this.sizeName] ?? Math.max(1, Math.round(Math.min(...this.view.size) * FIRST_SIZES[this.sizeName]))
    );
  }

  set size(size) {
    this.sizes[this.sizeName] = Math.round(Math.min(Math.max(size, 1), this.largestSize));
  }

  get candidate() {
    return this.link.state.candidates[this.link.state.chosen];
  }

  choose(layer) {
    this.layer = layer;
    if (this.tool === "pan" || (this.tool === "select" && layer !== "mask")) this.tool = "brush";
    this.reveal(layer);
  }

  // The layers step aside while paint arrives, and come back as soon as the painter turns to them.
  isShown(layer) {
    return !this.aside && !this.hidden.has(layer);
  }

  reveal(layer) {
    this.aside = false;
    this.hidden.delete(layer);
  }

  add(mark) {
    this.link.post({ type: "mark", mark: { ...mark, id: this.link.newId() } });
  }

  // Undo and redo take marks first, then steps of the painting. A held key stops at the last mark.
  step(direction, held = false) {
    if (this.pointer.live) return;
    const { marks, undone } = this.link.drawing();
    const { state, events } = this.link;
    const position = events.reduce((sum, event) => sum + (event.by ?? 0), state.position);
    // Steps that were undone after the marks come back before them.
    const stepFirst = direction > 0 && position < Math.min(this.undoneAt, state.steps.length - 1);
    const id = !stepFirst && (direction < 0 ? marks : undone).at(-1);
    if (id) {
      this.aside = false;
      this.undoneAt = position;
      this.link.post({ type: direction < 0 ? "undo" : "redo", id });
    } else if (!held) this.link.post({ type: "step", by: direction });
  }

  wanted() {
    const { marks, undone } = this.link.drawing();
    return [
      ...([...marks, ...undone].every((id) => this.link.marks.has(id)) ? [] : ["marks"]),
      ...Object.values(this.layers).flatMap((layer) => layer.wanted()),
      ...this.tiles.wanted(this.candidate),
      ...this.variations.wanted(),
      ...this.history.wanted(),
    ];
  }

  // Streamlit sends from a timer. Redrawing first would hold the message up for a frame.
  posted() {
    this.root.ariaBusy = true;
    setTimeout(() => this.refresh());
  }

  refreshSoon() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      this.refresh();
    });
  }

  refresh(newPictures = false) {
    // In the middle of a rerun the stage may have no size, and drawing would throw. It is refreshed when it has one.
    if (this.link.closed || !this.link.state || !this.stage.clientWidth || !this.stage.clientHeight) return;
    const { state } = this.link;
    const drawing = this.link.drawing();
    this.view.measure(state.size);
    this.follow(state);
    const marks = drawing.marks.map((id) => this.link.marks.get(id)).filter(Boolean);
    for (const layer of Object.values(this.layers)) {
      layer.take(marks);
      layer.draw(this.pointer.live);
      const bare = !layer.marks.length && this.pointer.live?.layer !== layer.name; // no work for the compositor
      layer.element.hidden = bare || !this.isShown(layer.name);
    }
    const painted = [this.view.key, state.view, state.chosen, this.wipe, Boolean(this.preview)].join();
    if (newPictures || painted !== this.painted) this.tiles.draw(this.candidate, this.wipe, this.preview);
    this.painted = painted;
    this.drawOutline();
    this.history.show(state.steps, state.position);
    this.variations.show(state.candidates.length > 1 ? state.candidates.map(({ id }) => id) : [], state.chosen);
    this.showStage();
    this.showTools(state, drawing);
    this.showStatus(state);
    this.link.fetch();
  }

  // React to a job or a candidate that has come or gone.
  follow({ job, candidates, view }) {
    const arrived = this.link.picture("preview");
    if (job && arrived?.job === job.id) this.preview = arrived;
    // The last preview stays until the candidate's own tiles are here.
    if (!job && (!this.candidate || this.tiles.wanted(this.candidate).every((key) => this.link.picture(key))))
      this.preview = null;
    const phase = job ? `painting ${Boolean(this.preview)}` : `${view} ${candidates.length}`;
    if (phase === this.phase) return;
    this.phase = phase;
    this.aside = Boolean(this.preview || this.candidate) && !this.pointer.live;
    if (!job) this.hidden.clear();
    this.wipe = this.candidate?.box[0];
  }

  drawOutline() {
    const { live } = this.pointer;
    const element = this.find("#outline");
    element.hidden = live?.kind !== "area" || this.tool === "select";
    if (element.hidden) return;
    const context = this.view.blank(element);
    context.scale(this.view.density, this.view.density);
    const path = areaPath(live.points.map((point) => this.view.toStage(point)));
    for (const [colour, dashes] of [
      ["white", []],
      ["black", [5, 5]],
    ]) {
      context.strokeStyle = colour;
      context.setLineDash(dashes);
      context.stroke(path);
    }
  }

  moveCursor(at) {
    this.cursorAt = at;
    const cursor = this.find("#cursor");
    cursor.hidden = !at || !["brush", "eraser"].includes(this.stage.dataset.tool);
    if (cursor.hidden) return;
    const side = `${Math.max(3, this.size * this.view.scale)}px`;
    Object.assign(cursor.style, {
      width: side,
      height: side,
      translate: `calc(${at[0]}px - 50%) calc(${at[1]}px - 50%)`,
    });
  }

  showStage() {
    const { view } = this;
    const [left, top] = view.origin;
    const [width, height] = view.size.map((side) => side * view.scale);
    const pixels = (box) => Object.fromEntries(Object.entries(box).map(([name, value]) => [name, `${value}px`]));
    Object.assign(this.find("#sheet").style, pixels({ left, top, width, height }));
    Object.assign(this.find("#sheet").dataset, { painting: this.painting, size: view.size });
    this.stage.dataset.tool = this.pointer.dragging.size ? "panning" : this.spaceHeld ? "pan" : this.tool;
    this.moveCursor(this.cursorAt);
    const wipe = this.find("#wipe");
    wipe.hidden = !this.candidate || Boolean(this.link.state.job);
    if (wipe.hidden) return;
    const below = height < 4 * GRIP ? GRIP : 0; // the grip would hide a low painting
    const [from, to] = [Math.max(0, top), Math.min(view.height, top + height + below)];
    const x = Math.min(Math.max(view.toStage([this.wipe, 0])[0], 12), view.width - 12);
    Object.assign(wipe.style, pixels({ left: x, top: from, height: to - from }));
    wipe.ariaValueNow = Math.round((100 * this.wipe) / view.size[0]);
  }

  showTools(state, { marks, undone }) {
    const idle = (name) => this.layers[name ?? this.layer].empty;
    const pressed = { tool: (t) => t === this.tool, layer: (l) => l === this.layer, show: (l) => this.isShown(l) };
    const disabled = {
      clear: idle,
      grow: () => idle("mask"),
      shrink: () => idle("mask"),
      reuse: () => state.steps.length < 2,
      undo: () => !marks.length && !state.position,
      redo: () => !undone.length && state.position === state.steps.length - 1,
    };
    for (const button of this.root.querySelectorAll("[data-do]")) {
      const [name, argument] = button.dataset.do.split(" ");
      if (pressed[name]) button.ariaPressed = pressed[name](argument);
      if (disabled[name]) button.disabled = disabled[name](argument);
    }
    this.find("#size").value = Math.log(this.size) / Math.log(this.largestSize);
    this.find("#size-shown").textContent = `${this.size} px`;
    this.root.dataset.layer = this.layer;
    this.find("#zoom").textContent = `${Math.round(this.view.zoom * 100)}%`;
  }

  showStatus({ job, status, saved, busy, working }) {
    const words = job?.stage || status || HINTS[this.tool] || HINTS[this.layer];
    const line = this.find("#status");
    if (line.textContent !== words) Object.assign(line, { textContent: words, title: words });
    Object.assign(this.find("progress"), { hidden: !job, value: job?.done ?? 0 });
    const loading = this.wanted().some((key) => !this.link.pictures.has(key));
    this.find("#working").hidden = Boolean(job) || !(working || loading);
    const unsent = this.link.events.some((event) => event.type !== "confirm_pressed");
    this.find("#saved").textContent = unsent ? "Saving" : saved ? "Saved" : "Not saved";
    this.root.ariaBusy = busy || unsent || loading;
  }
}

export default function ({ parentElement, data, setStateValue }) {
  if (parentElement.easel?.painting !== data.painting) {
    parentElement.easel?.close();
    parentElement.easel = new Easel(parentElement, data);
  }
  parentElement.easel.link.receive(data, setStateValue);
  return () => {
    parentElement.easel?.close();
    parentElement.easel = null;
  };
}
