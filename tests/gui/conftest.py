from gui_fixtures import application, host, launch, user  # noqa: F401
