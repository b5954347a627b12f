// The easel's buttons, sliders and keys. A button names its action in `data-do`, with an argument after a space.

const KEYS = {
  b: "tool brush",
  e: "tool eraser",
  l: "tool lasso",
  r: "tool rectangle",
  w: "tool select",
  h: "tool pan",
  1: "layer mask",
  2: "layer sketch",
  3: "layer colours",
  "[": "resize 0.8",
  "]": "resize 1.25",
  "+": "zoom 1.25",
  "=": "zoom 1.25",
  "-": "zoom 0.8",
  f: "fit",
  0: "actual",
  i: "invert",
  g: "grow",
  s: "shrink",
  c: "compare",
  delete: "clear",
  escape: "drop",
};
const EXPORT_MS = 500;
const GROWTH = 0.008; // of the canvas's shorter side, for each press

function actions(easel) {
  const { view, link } = easel;
  const reshape = (kind) => () => {
    easel.choose("mask");
    easel.add({ kind, layer: "mask", amount: Math.max(1, Math.round(Math.min(...view.size) * GROWTH)) });
  };
  return {
    tool(tool) {
      if (tool === "select" && !link.state.can_select) return link.post({ type: "offer_select" });
      if (tool === "select") easel.choose("mask");
      easel.tool = tool;
    },
    layer: (name) => easel.choose(name),
    show: (name) => (easel.isShown(name) ? easel.hidden.add(name) : easel.reveal(name)),
    clear: (layer = easel.layer) => easel.layers[layer].empty || easel.add({ kind: "clear", layer }),
    invert: reshape("invert"),
    grow: reshape("grow"),
    shrink: reshape("shrink"),
    import: () => link.post({ type: "import", layer: easel.layer }),
    reuse: () => link.post({ type: "reuse_layer", layer: easel.layer }),
    undo: () => easel.step(-1),
    redo: () => easel.step(1),
    resize: (factor) => (easel.size = easel.size * factor + Math.sign(factor - 1) / 2),
    zoom: (factor) => view.zoomBy(Number(factor)),
    actual: () => view.zoomBy(1 / view.zoom),
    fit: () => view.fit(),
    compare: () => easel.candidate && (easel.wipe = easel.candidate.box[easel.wipe > easel.candidate.box[0] ? 0 : 2]),
    drop: () => easel.pointer.drop(),
  };
}

function isTyping(event) {
  const [target] = event.composedPath();
  return target.matches?.("textarea, select, input:not([type=range], [type=color], [type=checkbox])");
}

export function connectControls(easel) {
  const all = actions(easel);
  const perform = (command) => {
    const [name, argument] = command.split(" ");
    all[name](argument);
    easel.refresh();
  };
  easel.listen(easel.root, "click", ({ target }) => {
    const command = target.closest("[data-do]")?.dataset.do;
    if (command) perform(command);
  });
  easel.listen(easel.find("#size"), "input", ({ target }) => {
    easel.size = easel.largestSize ** target.value;
    easel.refresh();
  });
  easel.listen(easel.find("#colour"), "input", ({ target }) => (easel.colour = target.value));
  connectKeys(easel, perform);
  connectWipe(easel);
  connectPage(easel);
}

// What the server must hear of, and Streamlit would not tell it.
function connectPage(easel) {
  const { link } = easel;
  const inPrompt = (target) => target.matches?.("[class*=st-key-prompt-] textarea");
  easel.listen(document, "input", ({ target }) => inPrompt(target) && link.type(target.value));
  easel.listen(document, "focusout", ({ target }) => inPrompt(target) && link.events.length && link.send());
  // Another tab may have changed the painting meanwhile.
  easel.listen(document, "visibilitychange", () => document.hidden || link.send());
  // A download does not run the page, so ask how it is going.
  easel.listen(document, "click", ({ target }) => target.closest?.(".stDownloadButton") && link.sendIn(EXPORT_MS));
  // Work that the disk has refused lives only as long as this tab's session.
  easel.listen(window, "beforeunload", (event) => link.state.saved || event.preventDefault());

  // Streamlit may hand the server Confirm and a later stroke at once. Confirm must not wipe that stroke.
  const notePress = ({ target }) =>
    target.closest?.(".st-key-confirm button") && link.queue({ type: "confirm_pressed" });
  easel.listen(document, "click", notePress, { capture: true });
}

function connectKeys(easel, perform) {
  const holdSpace = (held) => {
    easel.spaceHeld = held;
    easel.refresh();
  };
  const press = (event) => {
    if (!event.key || document.querySelector("[role=dialog]")) return;
    const key = event.key.toLowerCase();
    // AltGr, which types brackets on many keyboards, comes as Ctrl with Alt.
    const command = (event.ctrlKey && !event.altKey) || event.metaKey;
    if (command && key === "enter") {
      easel.stage.focus({ preventScroll: true }); // leaving the prompt sends it
      setTimeout(() => document.querySelector(".st-key-generate button")?.click());
    } else if (isTyping(event)) return;
    else if (command && (key === "z" || key === "y")) easel.step(key === "y" || event.shiftKey ? 1 : -1, event.repeat);
    else if (command) return;
    else if (key === " " && easel.stage.matches(":hover, :focus")) holdSpace(true);
    else if (KEYS[key]) perform(KEYS[key]);
    else return;
    event.preventDefault();
    event.stopPropagation(); // Streamlit has keys of its own
  };
  easel.listen(window, "keydown", press, { capture: true });
  easel.listen(window, "keyup", (event) => event.key === " " && easel.spaceHeld && holdSpace(false));
  easel.listen(window, "blur", () => holdSpace(false));
}

function connectWipe(easel) {
  const handle = easel.find("#wipe");
  const moveTo = (x) => {
    easel.wipe = Math.min(Math.max(x, 0), easel.view.size[0]);
    easel.refreshSoon();
  };
  easel.listen(handle, "pointerdown", (event) => handle.setPointerCapture(event.pointerId));
  easel.listen(handle, "pointermove", (event) => {
    if (handle.hasPointerCapture(event.pointerId)) moveTo(easel.view.toCanvas(easel.view.onStage(event))[0]);
  });
  easel.listen(handle, "keydown", ({ key }) => {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (direction) moveTo(easel.wipe + (direction * 20) / easel.view.scale);
  });
}
