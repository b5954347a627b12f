"""Any sequence of actions, with restarts anywhere, against a model that keeps whole canvases."""

import io
import shutil
import tempfile
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from PIL import Image

from paintflow_core import Painting, images
from tests.painting.making import files_in, noise, result_on, same
from tests.painting.test_export import flattened_layers, visible

MARGIN = st.integers(0, 5)


@st.composite
def boxes(draw, size):
    x0, y0 = draw(st.integers(0, size[0] - 1)), draw(st.integers(0, size[1] - 1))
    return x0, y0, draw(st.integers(x0 + 1, size[0])), draw(st.integers(y0 + 1, size[1]))


class History(RuleBasedStateMachine):
    @initialize(width=st.integers(1, 30), height=st.integers(1, 30), mode=st.sampled_from(["RGB", "RGBA"]))
    def start(self, width, height, mode):
        self.folder = Path(tempfile.mkdtemp())
        self.canvases, self.position = [noise((width, height), mode=mode)], 0
        self.waiting, self.chosen, self.draft, self.seen = [], 0, {}, {}
        self.painting = Painting.from_image(self.canvases[0], self.folder)

    def teardown(self):
        if hasattr(self, "folder"):
            shutil.rmtree(self.folder)

    @property
    def canvas(self):
        return self.canvases[self.position]

    def move(self, position):
        if position != self.position:
            self.position, self.waiting, self.chosen = position, [], 0

    def add(self, canvas):
        self.canvases[self.position + 1 :] = [canvas]
        self.move(self.position + 1)

    @rule(data=st.data(), seed=st.integers(0, 3), variation=st.booleans(), prompt=st.text(max_size=5))
    def propose(self, data, seed, variation, prompt):
        result = result_on(self.canvas, data.draw(boxes(self.canvas.size)), seed, prompt=prompt)
        variation = variation and len(self.waiting) < 4
        self.painting.propose(result, variation=variation)
        self.waiting, self.chosen = ([*self.waiting, result.image], self.chosen) if variation else ([result.image], 0)

    @precondition(lambda self: self.waiting)
    @rule(index=st.integers(0, 3))
    def choose(self, index):
        self.chosen = index % len(self.waiting)
        self.painting.choose(self.chosen)

    @precondition(lambda self: self.waiting)
    @rule()
    def confirm(self):
        self.painting.confirm()
        self.add(self.waiting[self.chosen])

    @rule(data=st.data(), seed=st.integers(0, 3))
    def paint(self, data, seed):
        self.propose(data, seed, False, "")
        self.confirm()

    @rule()
    def revert(self):
        self.painting.revert()
        self.waiting, self.chosen = [], 0

    @rule()
    def undo(self):
        assert self.painting.undo() == (self.position > 0)
        self.move(max(0, self.position - 1))

    @rule()
    def redo(self):
        assert self.painting.redo() == (self.position + 1 < len(self.canvases))
        self.move(min(len(self.canvases) - 1, self.position + 1))

    @rule(count=st.integers(0, 50))
    def go_to(self, count):
        self.painting.go_to(count % len(self.canvases))
        self.move(count % len(self.canvases))

    @rule(sides=st.tuples(MARGIN, MARGIN, MARGIN, MARGIN).filter(any))
    def extend(self, sides):
        self.painting.extend(*sides)
        left, top, right, bottom = sides
        size = left + self.canvas.width + right, top + self.canvas.height + bottom
        larger = Image.new(self.canvas.mode, size, images.PRIMER)
        larger.paste(self.canvas, (left, top))
        self.add(larger)

    @rule(draft=st.dictionaries(st.text(max_size=3), st.lists(st.integers() | st.text(max_size=3)), max_size=2))
    def draw(self, draft):
        self.painting.save_draft(draft)
        self.draft = draft

    @rule()
    def restart(self):
        self.painting = Painting.open(self.folder)
        assert not self.painting.losses

    @rule()
    def export_layers(self):
        assert same(visible(flattened_layers(io.BytesIO(self.painting.encode("ora")))), visible(self.canvas))

    @rule(data=st.data())
    def crop(self, data):
        box = data.draw(boxes(self.canvas.size))
        assert same(self.painting.current.crop(box), self.canvas.crop(box))

    @rule(size=st.tuples(st.integers(1, 32), st.integers(1, 32)))
    def sample(self, size):
        assert same(*(image.resize(size, Image.Resampling.NEAREST) for image in (self.painting.current, self.canvas)))

    @invariant()
    def matches_the_model(self):
        painting = self.painting
        assert same(painting.current, self.canvas) and painting.draft == self.draft
        assert same(painting.previous, self.canvases[max(0, self.position - 1)])
        assert (len(painting.steps), len(painting.undone)) == (self.position, len(self.canvases) - 1 - self.position)
        assert same(painting.candidate, self.waiting[self.chosen]) if self.waiting else painting.candidate is None

    @invariant()
    def a_token_always_names_the_same_pixels(self):
        assert same(self.seen.setdefault(self.painting.token, self.canvas), self.canvas)

    @invariant()
    def keeps_no_picture_that_it_does_not_need(self):
        files = files_in(self.folder)
        assert all(name.encode() in files["painting.json"] for name in files if "/" in name)


TestHistory = History.TestCase
TestHistory.settings = settings(max_examples=40, stateful_step_count=30)
