from gui_fixtures import application, host, launch, user  # noqa: F401
from ssh_host import lab  # noqa: F401
