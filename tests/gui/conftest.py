from gui_fixtures import application, host, launch, person  # noqa: F401
