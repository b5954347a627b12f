"""The models: what is installed, the device that they would run on, and downloads. Nothing downloads unasked."""

from __future__ import annotations

import threading
from functools import partial
from pathlib import Path

import streamlit as st

from paintflow_core import diffusion, downloads, folders
from paintflow_core.diffusion.devices import Device, best_device
from paintflow_core.stages import Progress
from paintflow_core.ui import widgets, worker
from paintflow_core.ui.text import plain
from paintflow_core.ui.worker import Job

OFFERED = ("pretrained", "cutout")
WIDTH = 820
TOY = ": a very small model that shows the method at work, and is not meant for real paintings"


# A download belongs to the computer and not to a tab: it goes on after a reload, and every tab shows it.
_downloads: dict[str, Job[bool]] = {}
_starting = threading.Lock()


def page() -> None:
    st.html(Path(__file__).with_suffix(".css"))
    with st.container(horizontal_alignment="center"), st.container(width=WIDTH):
        st.header("Models", anchor=False)
        top = st.container()
        with st.container(border=True):
            _title("Brush", "Built in", True)
            st.write("Paints references, sketches and colours in the canvas's own strokes. It needs no GPU.")
        for name in OFFERED:
            with st.container(border=True, key=f"bundle-{name}"):
                _bundle(name)
        with st.container(border=True, key="trained"):
            _trained()
        st.caption(f"Downloads are kept in {plain(str(downloads.cache_folder()))}")
        with top:  # last, because asking about a graphics card takes a few seconds the first time
            with st.spinner("Looking for a GPU"):
                device = best_device()
            _device(device)


def _title(title: str, state: str, ready: bool) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**{title}**", width="content")
        st.badge(state, icon=":material/check:" if ready else None, color="green" if ready else "gray")


def _device(device: Device) -> None:
    if device.is_gpu:
        where = f"The diffusion models run on your **{plain(device.name)}**."
    else:
        where = "There is no GPU in use, so the diffusion models run on the **CPU**, slowly."
    st.write(f"{where} The automatic choice of model is **{plain(diffusion.automatic() or 'brush')}**.")
    if device.remedy:
        st.warning(_with_commands(device.remedy), icon=":material/memory:")


def _with_commands(sentence: str) -> str:
    """Plain words, with what stands between backticks set as code, so that it can be copied as it is."""
    return "".join(
        f" `{part}`" if index % 2 else " " * part.startswith(" ") + plain(part)
        for index, part in enumerate(sentence.split("`"))
    )


def _bundle(name: str) -> None:
    bundle, job = downloads.BUNDLES[name], _downloads.get(name)
    running = job is not None and not job.finished  # asked first: the files may arrive between the two questions
    here = downloads.is_downloaded(name)
    _title(bundle.title, "Downloaded" if here else "Downloading" if running else "Not downloaded", here)
    st.write(bundle.purpose)
    rows = [
        f"| {repo.role} | [{repo.licence}]({repo.url}) | {downloads.readable(repo.size)} |" for repo in bundle.repos
    ]
    st.markdown("\n".join(["| Part | Licence | Size |", "|:--|:--|--:|", *rows]))
    if job and running:
        widgets.watch(job, name)
        return
    if job and job.error:
        st.error(plain(job.error))
    with st.container(horizontal=True, vertical_alignment="center"):
        if here:
            label, note = "Check the files", "Compares them with the hub's, and fetches any that is damaged."
        else:
            label, note = f"Download {downloads.readable(bundle.size)}", "From Hugging Face, under the licences above."
        if job and job.result and here:
            note = "Every file is whole."
        elif job and not (job.result or job.error or here):
            note = "Stopped. Another try goes on from where this one got to."
        wanted = name == "pretrained" and not here
        st.button(label, key=f"fetch-{name}", type="primary" if wanted else "secondary", on_click=_start, args=(name,))
        st.caption(note)


def _trained() -> None:
    names = [name for name in diffusion.installed() if name != "pretrained"]
    _title("Trained weights", f"{len(names)} installed" if names else "None", bool(names))
    st.write(
        f"The paper's own architecture. Put a folder from `paintflow train` in {plain(str(folders.weights_folder()))}"
    )
    if names:
        st.markdown("\n".join(f"- {plain(name)}{TOY * (name == diffusion.MINIATURE)}" for name in names))


def _start(name: str) -> None:
    with _starting:
        if name not in _downloads or _downloads[name].finished:
            _downloads[name] = worker.start_aside(partial(_download, name))


def _download(name: str, job: Job[bool]) -> bool:
    job.report(Progress("Asking the hub", 0))
    downloads.download(name, downloads.in_words(lambda done, label: job.report(Progress(label, done))), job.cancel)
    return True
