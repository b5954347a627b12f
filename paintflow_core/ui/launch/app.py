"""The script that `paintflow app` runs."""

from paintflow_core.ui import navigation

navigation.run()
