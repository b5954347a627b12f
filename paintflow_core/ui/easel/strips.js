// The two rows of thumbnails: the painting's history, and the variations that wait to be chosen.

function showThumbnail(card, part) {
  const canvas = card.querySelector("canvas");
  Object.assign(canvas, { width: part.bitmap.width, height: part.bitmap.height });
  canvas.getContext("2d").drawImage(part.bitmap, 0, 0);
  card.querySelector("[data-pick]").title = [part.title, part.detail].filter(Boolean).join("\n");
  card.querySelector(".title").textContent = part.title;
  card.querySelector(".detail").textContent = part.detail;
  card.querySelector("[data-reuse]").hidden = !part.reusable;
  card.dataset.loaded = true;
}

export class Strip {
  // `prefix` names the cards' parts. Only the cards in sight are fetched.
  constructor(easel, element, prefix, pick) {
    Object.assign(this, { element, prefix, link: easel.link, template: easel.find("#card") });
    this.cards = new Map();
    this.inSight = new Set();
    this.observer = new IntersectionObserver(
      (entries) => {
        for (const { target, isIntersecting } of entries) this.inSight[isIntersecting ? "add" : "delete"](target);
        easel.refresh();
      },
      { root: element, rootMargin: "100px" },
    );
    easel.listen(element, "click", ({ target }) => {
      const id = target.closest(".card")?.dataset.id;
      if (target.closest("[data-reuse]")) this.link.post({ type: "reuse_step", id });
      else if (id) pick(id);
    });
  }

  wanted() {
    const waiting = [...this.inSight].filter((card) => card.isConnected && !card.dataset.loaded);
    return waiting.map((card) => `${this.prefix}:${card.dataset.id}`);
  }

  show(ids, chosen) {
    if (String(ids) !== String([...this.cards.keys()])) {
      this.cards = new Map(ids.map((id) => [id, this.cards.get(id) ?? this.newCard(id)]));
      for (const card of [...this.element.children]) {
        if (this.cards.has(card.dataset.id)) continue;
        this.observer.unobserve(card);
        this.inSight.delete(card);
        card.remove();
      }
      for (const card of this.cards.values()) if (!card.isConnected) this.element.append(card);
    }
    ids.forEach((id, i) => {
      const card = this.cards.get(id);
      const part = !card.dataset.loaded && this.link.picture(`${this.prefix}:${id}`);
      if (part?.bitmap) showThumbnail(card, part);
      card.classList.toggle("later", i > chosen);
      card.querySelector("[data-pick]").ariaPressed = i === chosen;
    });
    if (this.chosen !== ids[chosen])
      this.cards.get(ids[chosen])?.scrollIntoView({ block: "nearest", inline: "nearest" });
    this.chosen = ids[chosen];
  }

  newCard(id) {
    const card = this.template.content.firstElementChild.cloneNode(true);
    card.dataset.id = id;
    this.observer.observe(card);
    return card;
  }
}
