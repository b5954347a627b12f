// The painting on the stage, as a pyramid of tiles: an overview that is always kept, and sharper ones on demand.
//
// A tile is named after the last change that touched it. So an edit costs only the tiles under it, and Confirm,
// Revert and Undo find theirs already here.

const OVERVIEW_SIDE = 2048;

const overlap = (a, b) => a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3];

export class Tiles {
  constructor(element, view, link) {
    Object.assign(this, { element, view, link });
    this.lastShown = new Map();
  }

  get overviewLevel() {
    return Math.max(0, Math.ceil(Math.log2(Math.max(...this.view.size) / OVERVIEW_SIDE)));
  }

  get level() {
    return Math.min(this.overviewLevel, Math.max(0, Math.floor(-Math.log2(this.view.zoom))));
  }

  // The tiles of a level that meet `box`, for the canvas after `changes`.
  within(box, level, changes) {
    const [width, height] = this.view.size;
    const side = this.link.state.tile << level;
    const first = (at) => Math.max(0, Math.floor(at / side)) * side;
    const tiles = [];
    for (let y = first(box[1]); y < Math.min(box[3], height); y += side) {
      for (let x = first(box[0]); x < Math.min(box[2], width); x += side) {
        const own = [x, y, Math.min(x + side, width), Math.min(y + side, height)];
        const place = `${level}:${x}:${y}`;
        const { id } = changes.findLast((change) => overlap(change.box, own));
        tiles.push({ box: own, place, change: id, key: `tile:${place}:${id}` });
      }
    }
    return tiles;
  }

  current(box, level) {
    return this.within(box, level, this.link.state.changes);
  }

  proposed(box, level, candidate) {
    return this.within(box, level, [...this.link.state.changes, candidate]).filter((t) => t.change === candidate.id);
  }

  wanted(candidate) {
    const views = [
      [[0, 0, ...this.view.size], this.overviewLevel],
      [this.view.visible, this.level],
    ];
    const tiles = views.flatMap((seen) => [
      ...this.current(...seen),
      ...(candidate ? this.proposed(...seen, candidate) : []),
    ]);
    return tiles.map((tile) => tile.key);
  }

  // The candidate shows to the right of the canvas's column `wipe`.
  draw(candidate, wipe, preview) {
    const { view } = this;
    const context = view.blank(this.element);
    context.imageSmoothingQuality = "high";
    context.imageSmoothingEnabled = view.zoom < 4 || view.fitted;
    this.drawLevels(context, (box, level) => this.current(box, level), true);
    if (preview) context.drawImage(preview.bitmap, ...view.toScreen(preview.box));
    else if (candidate) {
      context.rect(...view.toScreen([wipe, 0, ...view.size]));
      context.clip();
      this.drawLevels(context, (box, level) => this.proposed(box, level, candidate), false);
    }
  }

  // A coarser tile stands in for one that has not arrived, and failing that the overview's last picture.
  drawLevels(context, tilesAt, standIn) {
    const chosen = [];
    let lacking = [this.view.visible];
    for (let level = this.level; level <= this.overviewLevel; level++) {
      const tiles = new Map(lacking.flatMap((box) => tilesAt(box, level)).map((tile) => [tile.key, tile]));
      lacking = [];
      for (const tile of tiles.values()) {
        let bitmap = this.link.picture(tile.key)?.bitmap;
        if (standIn && level === this.overviewLevel) {
          bitmap ??= this.lastShown.get(tile.place);
          this.lastShown.set(tile.place, bitmap);
        }
        if (bitmap) chosen.unshift([bitmap, this.view.toScreen(tile.box)]);
        else lacking.push(tile.box);
      }
    }
    for (const [bitmap, place] of chosen) {
      context.clearRect(...place); // a canvas may be transparent
      context.drawImage(bitmap, ...place);
    }
  }
}
