"""PostgreSQL, on loopback."""

import subprocess

from servers import Servers, free_port

# PostgreSQL refuses to run as root, so it is given another name in a user namespace.
AS_ORDINARY_USER = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]

# Each backend starts a session of its own. Only the end of their namespace kills them all, and frees their memory.
AS_ONE_UNIT = ["--pid", "--ipc", "--fork", "--kill-child"]


class PostgresServer:
    """A server with stock settings, whose superuser logs in by the password in `url`."""

    PASSWORD = "postgres-secret"

    def __init__(self, servers: Servers, *, logical: bool = False) -> None:
        """`logical` sets wal_level=logical, which a stream of changes needs."""
        self._servers, self.port = servers, free_port()
        self._name = f"postgres-{self.port}"
        self.url = f"postgresql://postgres:{self.PASSWORD}@127.0.0.1:{self.port}/postgres"
        self.folder = servers.folder / self._name
        # Every process of the server inherits a lock on this file, so it is free only once they have all ended.
        self._lock = servers.folder / f"{self._name}.lock"

        password = servers.folder / f"{self._name}.password"
        password.write_text(self.PASSWORD)
        login = ["--username=postgres", f"--pwfile={password}", "--auth=scram-sha-256"]
        initdb = ["initdb", "--no-sync", "--encoding=UTF8", "--locale=C", *login, str(self.folder)]
        subprocess.run([*AS_ORDINARY_USER, *initdb], check=True, stdout=subprocess.DEVNULL)

        settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
            "dynamic_shared_memory_type": "sysv",  # A kill would leave the default kind behind in /dev/shm.
        }
        if logical:
            settings["wal_level"] = "logical"
        with (self.folder / "postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in settings.items())

    def start(self) -> None:
        """Returns once it accepts connections, which after a kill is once it has recovered."""
        server = [*AS_ORDINARY_USER, *AS_ONE_UNIT, "postgres", "-D", str(self.folder)]
        self._servers.start(self._name, ["flock", "--no-fork", self._lock, *server])
        probe = ["pg_isready", "--quiet", "--host=127.0.0.1", f"--port={self.port}", "--username=postgres"]
        self._servers.wait_until("PostgreSQL", lambda: subprocess.run(probe, check=False).returncode == 0)

    def kill(self) -> None:
        """Crashes all of its processes."""
        self._servers.kill(self._name)
        subprocess.run(["flock", self._lock, "true"], check=True)
