"""Kills a process that is saving, 100 times, and checks the folder after each. Prints steps and torn writes."""

import os
import random
import signal
import sys
import time
from pathlib import Path

from paintflow_core import Painting
from tests.painting.making import noise, paint, result_on, same


def box_of(number):
    return number % 40, number % 30, number % 40 + 20, number % 30 + 15


def save_for_ever(painting, told):
    while True:
        number = len(painting.steps)
        os.write(told, b"%d " % number)
        paint(painting, box_of(number), number)
        os.write(told, b"%d " % (number + 1))
        painting.save_draft({"after": number})


def main(folder):
    expected, checked, torn = noise((64, 48)), 0, 0
    painting = Painting.from_image(expected, folder)
    chance = random.Random(0)
    for _ in range(100):
        start = time.perf_counter()
        paint(painting, seed=chance.randrange(10**6))
        turn = time.perf_counter() - start  # how long a save takes on this disk, now
        painting.undo()
        hear, told = os.pipe()
        if not (child := os.fork()):
            try:
                save_for_ever(painting, told)
            finally:
                os._exit(1)
        os.close(told)
        heard = os.read(hear, 4096)
        time.sleep(chance.uniform(0, 2.5 * turn))
        os.kill(child, signal.SIGKILL)
        assert os.WIFSIGNALED(os.waitpid(child, 0)[1]), "the writer failed by itself"
        with os.fdopen(hear, "rb") as rest:
            confirmed = int((heard + rest.read()).split()[-1])
        torn += any(folder.rglob("*.part"))
        painting = Painting.open(folder)
        assert not painting.losses and len(painting.steps) in (confirmed, confirmed + 1)
        for number in range(checked, checked := len(painting.steps)):
            expected = result_on(expected, box_of(number), number).image
        assert same(painting.current, expected)
    paint(painting)
    assert not any(folder.rglob("*.part"))
    print(checked, torn)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
