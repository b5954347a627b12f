"""PaintFlow in the browser: `streamlit run app.py`."""

from paintflow_core.ui import navigation

navigation.run()
