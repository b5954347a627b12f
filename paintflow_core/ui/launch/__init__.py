"""Start the app from an installed package. Streamlit reads the settings in .streamlit/ beside the script."""

from pathlib import Path

from streamlit.web import cli


def serve(script: str, port: int | None, browser: bool) -> None:
    """Run the server until it is stopped."""
    options = [f"--server.port={port}"] * bool(port) + ["--server.headless=true"] * (not browser)
    cli.main(["run", str(Path(__file__).with_name(script)), *options], prog_name="streamlit")
