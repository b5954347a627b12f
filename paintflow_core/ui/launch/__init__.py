"""Start the app from an installed package. Streamlit reads the settings in .streamlit/ beside the script."""

from pathlib import Path

from streamlit.web import cli


def serve(options: list[str], script: str = "app.py") -> None:
    """Run the server until it is stopped. `options` are those of `streamlit run`."""
    cli.main(["run", str(Path(__file__).with_name(script)), *options], prog_name="streamlit")
