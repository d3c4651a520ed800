from ssh_host import lab  # noqa: F401
