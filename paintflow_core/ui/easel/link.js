// The line to the server. The server owns the state; the browser runs ahead of it and never waits.
//
// Each message repeats every event that the server has not yet acknowledged, so Streamlit may drop or merge
// messages, or the server may restart, without losing one. A message also names the parts (tiles, marks,
// thumbnails) that the browser lacks, and the answer brings them once.

const RETRY_MS = 2000;
const POLL_MS = 100;
const PARTS_PER_MESSAGE = 24; // few enough that a stroke never queues long behind them
const PICTURES_KEPT = 400;
const KEPT_EVENTS = ["mark", "undo", "redo", "prompt"];
const TYPING_MS = 400;
const TAB = "paintflow-tab"; // whose work this tab last showed, for the server to go on from after a reload

export class Link {
  constructor(painting, easel) {
    this.easel = easel;
    this.client = Math.random().toString(36).slice(2, 10);
    this.count = 0;
    this.serial = 0;
    this.marks = new Map();
    this.pictures = new Map();
    this.decoding = new Set();
    this.storage = `paintflow-unsent-${painting}`;
    this.events = [];
    for (const event of JSON.parse(sessionStorage.getItem(this.storage) ?? "[]")) this.queue(event);
  }

  newId() {
    return `${this.client}-${++this.count}`;
  }

  // The event goes with the next message.
  queue(event) {
    this.events.push({ ...event, n: ++this.count });
    if (event.type === "mark") this.marks.set(event.mark.id, event.mark);
  }

  post(event) {
    this.queue(event);
    this.send();
    this.remember();
    this.easel.posted();
  }

  // Streamlit sends the prompt only when its field is left.
  type(text) {
    this.events = this.events.filter((event) => event.type !== "prompt");
    this.queue({ type: "prompt", text, session: this.state.session });
    this.remember();
    this.sendIn(TYPING_MS);
    this.easel.showStatus(this.state); // "Saving"
  }

  // A reload straight after a stroke finds it here.
  remember() {
    sessionStorage.setItem(this.storage, JSON.stringify(this.events.filter((e) => KEPT_EVENTS.includes(e.type))));
  }

  send() {
    const { client, events, state } = this;
    const wants = this.missing().slice(0, PARTS_PER_MESSAGE);
    const before = state.client !== client && JSON.parse(sessionStorage.getItem(TAB));
    this.setStateValue("message", {
      before: before?.painting === state.painting ? before : null,
      to: state.session,
      view: state.view,
      client,
      serial: ++this.serial,
      events,
      wants,
    });
    this.waiting = true;
    this.sendIn(RETRY_MS);
  }

  sendIn(milliseconds) {
    clearTimeout(this.timer);
    if (!this.closed) this.timer = setTimeout(() => this.send(), milliseconds);
  }

  missing() {
    return [...new Set(this.easel.wanted())].filter((key) => !this.pictures.has(key) && !this.decoding.has(key));
  }

  // Ask for what is missing, unless an answer is on its way.
  fetch() {
    if (this.waiting) return;
    if (this.events.length || this.missing().length || this.state.client !== this.client) this.send();
    else if (this.state.busy || this.state.watch) this.sendIn(POLL_MS);
    else clearTimeout(this.timer);
  }

  receive(state, setStateValue) {
    const restarted = state.session !== this.state?.session;
    const mine = state.client === this.client;
    this.state = state;
    this.setStateValue = setStateValue;
    if (restarted || (mine && state.serial === this.serial)) this.waiting = false;
    if (mine) {
      const { painting, session, marks } = state;
      this.events = this.events.filter((event) => event.n > state.done);
      sessionStorage.setItem(TAB, JSON.stringify({ painting, session, marks }));
    }
    this.remember();
    for (const mark of state.bodies) this.marks.set(mark.id, mark);
    this.decode(Object.entries(state.parts));
    this.easel.refresh();
  }

  // The parts of one answer appear together, so that an edit never arrives tile by tile.
  async decode(parts) {
    if (!parts.length) return;
    for (const [key] of parts) this.decoding.add(key);
    const bitmap = async (url) => createImageBitmap(await (await fetch(url)).blob());
    const bitmaps = await Promise.all(parts.map(([, part]) => part.url && bitmap(part.url)));
    parts.forEach(([key, { url, ...facts }], i) => {
      this.decoding.delete(key);
      this.pictures.set(key, { ...facts, bitmap: bitmaps[i] });
    });
    const wanted = new Set(this.easel.wanted());
    for (const key of this.pictures.keys()) {
      if (this.pictures.size <= PICTURES_KEPT) break;
      if (!wanted.has(key)) this.pictures.delete(key);
    }
    this.easel.refresh(true);
  }

  picture(key) {
    const found = this.pictures.get(key);
    if (found && this.pictures.delete(key)) this.pictures.set(key, found); // the least recently used go first
    return found;
  }

  // The ids of the marks as they will stand once the server has caught up. Mirrors `Drawing` in Python.
  drawing() {
    const marks = [...this.state.marks];
    let undone = [...this.state.undone];
    for (const event of this.events) {
      if (event.type === "mark" && !marks.includes(event.mark.id)) {
        marks.push(event.mark.id);
        undone = [];
      } else if (event.type === "undo" && marks.at(-1) === event.id) undone.push(marks.pop());
      else if (event.type === "redo" && undone.at(-1) === event.id) marks.push(undone.pop());
    }
    return { marks, undone };
  }

  close() {
    this.closed = true;
    clearTimeout(this.timer);
  }
}
