"""What can be read from a prompt without a language model: colours, a manner, and a wish to remove something."""

import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from PIL import ImageColor

from paintflow_core.pixels import to_lab


def _table(**entries: str) -> dict[str, str]:
    return {word: meaning.replace("_", " ") for meaning, words in entries.items() for word in words.split()}


MANNER_WORDS = _table(
    classic="classic classical traditional realist realistic academic",
    impasto="impasto thick thickly heavy knife textured chunky rembrandt",
    impressionist="impressionist impressionism impressionistic dabs dabbed dappled monet renoir pissarro",
    expressionist="expressionist expressionism expressive swirl swirls swirling swirly gogh munch",
    glazed="glazed glaze glazes glazing smooth smoothly blended sfumato vermeer",
)
# Other spellings, the blue and yellow that a painter means, and places that the xkcd list knows by another name.
ALIASES = _table(
    grey="gray",
    mid_blue="blue",
    sun_yellow="yellow",
    vermillion="vermilion",
    dusty_orange="sunset",
    pale_peach="sunrise dawn",
    dark_navy_blue="night",
    pale_grey="snow snowy",
    light_grey="cloud cloudy fog foggy mist misty",
    slate_grey="storm stormy overcast",
    water_blue="water lake river",
    grassy_green="meadow field pasture lawn",
    moss_green="hill",
    slate_blue="mountain",
    sand="beach dune shore",
    forest="woods",
)
SKIES = {"sky", "dusk", "twilight", "sunset", "sunrise", "dawn", "night", "midnight", "cloud", "cloudy", "overcast"}
WATERS = {"sea", "ocean", "water", "lake", "river"}
LANDS = {"sand", "beach", "dune", "shore", "desert", "grass", "meadow", "field", "pasture", "lawn", "earth", "snow"}
LANDS |= {"hill", "mountain", "forest", "woods", "wheat"}
BASICS = {"red", "orange", "yellow", "green", "blue", "purple", "pink", "brown", "black", "white", "grey", "gray"}
# Each shade is a change of lightness, a factor on chroma, and a push towards yellow.
SHADES = {
    **dict.fromkeys(("light", "pale", "pastel"), (16, 0.65, 0)),
    **dict.fromkeys(("dark", "deep"), (-20, 0.9, 0)),
    **dict.fromkeys(("bright", "vivid"), (4, 1.25, 0)),
    **dict.fromkeys(("soft", "muted", "dull"), (0, 0.6, 0)),
    "warm": (0, 1, 10),
    "cool": (0, 1, -10),
}
BELOW = {"under", "below", "beneath", "underneath"}
REMOVING = {"remove", "erase", "delete", "repair", "restore", "retouch", "heal", "mend", "extend", "outpaint"}
# Words that ask for nothing to be painted.
FILLER = {"a", "an", "the", "and", "then", "of", "in", "on", "at", "to", "with", "over", "above", "from", "into", "top"}
FILLER |= {"bottom", "middle", "oil", "paint", "painted", "painting", "background", "ground", "style", "manner", "van"}
FILLER |= {"brush", "strokes", "brushstrokes", "brushwork", "palette", "colour", "colours", "color", "colors", "like"}
FILLER |= {"fading", "very", "please", "it", "this", "make", "no", "not", "without", *BELOW}


@dataclass(frozen=True, eq=False)
class Colour:
    name: str  # in the prompt's words
    lab: np.ndarray
    place: str | None  # sky, water or land


@dataclass(frozen=True)
class Words:
    colours: tuple[Colour, ...]  # from top to bottom
    manner: str | None
    removing: bool
    others: tuple[str, ...]  # the words that nothing was made of


@cache
def _colour_names() -> dict[str, str]:
    lines = files(__package__).joinpath("colours.txt").read_text("utf-8").splitlines()
    names = dict(line.split("\t") for line in lines if not line.startswith("#"))
    names |= {alias: names[name] for alias, name in ALIASES.items()}
    return {name: code for name, code in names.items() if name not in {*SHADES, "bland", "royal", "barney", "bile"}}


def read_words(prompt: str) -> Words:
    words = [_singular(word) for word in re.findall(r"#[0-9a-f]{6}\b|[^\W_]+|[,.;:\n]", prompt.casefold())]
    colours: list[Colour] = []
    manner, others, at, insert_at, refused = None, [], 0, None, False
    while at < len(words):
        word = words[at]
        colour, end = _phrase(words, at)
        if colour and not refused:
            colours.insert(len(colours) if insert_at is None else insert_at, colour)
            insert_at = None
        elif word in MANNER_WORDS and not refused:
            manner = manner or MANNER_WORDS[word]
        elif word in BELOW and colours:
            insert_at = len(colours) - 1
        elif not colour and word.isalnum() and word not in FILLER:
            others.append(word)
        refused = word in ("no", "not", "without") or (refused and word in ("a", "an", "the", "any"))
        at = end if colour else at + 1
    return Words(_skies_first(colours), manner, not REMOVING.isdisjoint(words[:2]), tuple(dict.fromkeys(others)))


def _singular(word: str) -> str:
    return next((one for one in (word[:-1], word[:-3] + "y") if word[-1] == "s" and one in _colour_names()), word)


def _phrase(words: list[str], start: int) -> tuple[Colour | None, int]:
    """The colour that starts here, such as "pale blue sky", and where it ends."""
    at = start
    while not (named := _name(words, at)):
        if at == len(words) or words[at] not in SHADES:
            return None, start
        at += 1
    (value, end), shades = named, words[start:at]
    # In "red apple" and "golden sky" the first word is the colour, and the second only what has it.
    while (thing := _name(words, end)) and thing[1] == end + 1 and _qualifies(words[end - 1], words[end]):
        value, end = (0.85 * value + 0.15 * thing[0] if _place(words[end]) else value), end + 1
    for lighter, stronger, warmer in map(SHADES.__getitem__, shades):
        value = np.array([np.clip(value[0] + lighter, 5, 96), value[1] * stronger, value[2] * stronger + warmer])
    return Colour(" ".join(words[start:end]), value.astype(np.float32), _place(words[end - 1])), end


def _name(words: list[str], start: int) -> tuple[np.ndarray, int] | None:
    """The longest name in the list that starts here, as paint, and where it ends."""
    for end in range(min(start + 3, len(words)), start, -1):
        name = " ".join(words[start:end])
        if code := name if re.fullmatch(r"#\w+", name) else _colour_names().get(name):
            value = to_lab(np.array([[ImageColor.getrgb(code)]], np.uint8))[0, 0]
            if code != name:  # the survey was taken on screens, whose colours are louder than any pigment
                value[1:] *= 0.92 / (1 + np.hypot(*value[1:]) / 260)
                value[1] *= 0.75 if value[1] < -25 else 1  # greens most of all
                value[0] = np.clip(value[0], 9, 95)
            return value, end
    return None


def _place(word: str) -> str | None:
    places = {"sky": SKIES, "water": WATERS, "land": LANDS}
    return next((place for place, names in places.items() if word in names), None)


def _qualifies(first: str, second: str) -> bool:
    """Whether these are one colour, like "night sky" or "wheat field", and not a list like "sky sea" or "red blue"."""
    return second not in BASICS and _place(first) in (None, _place(second))


def _skies_first(colours: list[Colour]) -> tuple[Colour, ...]:
    """As they were named, except that "the sea at dusk" has the dusk above the sea."""
    horizon = next((n for n, colour in enumerate(colours) if colour.place in ("water", "land")), len(colours))
    return (*colours[:horizon], *sorted(colours[horizon:], key=lambda colour: colour.place != "sky"))
