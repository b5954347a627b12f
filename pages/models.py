from paintflow_core.ui import navigation

navigation.show("models")
