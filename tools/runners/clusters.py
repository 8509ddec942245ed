"""Beam's runners on this machine. As a program, it starts Flink and runs until Ctrl-C."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

import downloads
from servers import Command, Servers, is_listening

BIN = Path(os.environ.get("MILLRACE_BIN", downloads.ROOT / "build" / "release" / "bin"))
REST_PORT = 8081
ARTIFACT_PORT = 8098
JOB_PORT = 8099
JOB_ENDPOINT = f"localhost:{JOB_PORT}"
FLINK_MASTER = f"localhost:{REST_PORT}"

OPENED_PACKAGES = [
    *("java.lang", "java.lang.invoke", "java.nio", "java.time", "sun.nio.ch", "sun.security.action"),
    *("java.util", "java.util.concurrent", "java.util.concurrent.atomic"),
]
JAVA = [
    "java",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
    *(word for each in OPENED_PACKAGES for word in ("--add-opens", f"java.base/{each}=ALL-UNNAMED")),
]
# For a JVM that only coordinates, a quick start matters more than its best speed.
LIGHT_JAVA = [*JAVA, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
JOB_SERVER_PORTS = [f"--job-port={JOB_PORT}", f"--artifact-port={ARTIFACT_PORT}", "--expansion-port=-1"]

# Without Flink's start scripts, every size must be spelt out.
FLINK_SETTINGS = {
    **dict.fromkeys(
        ["jobmanager.rpc.address", "jobmanager.bind-host", "rest.address", "rest.bind-address"], "127.0.0.1"
    ),
    **dict.fromkeys(["taskmanager.host", "taskmanager.bind-host"], "127.0.0.1"),
    "rest.port": REST_PORT,
    "jobmanager.rpc.port": 6123,
    "parallelism.default": 2,
    "heartbeat.interval": 1000,
    # On a small machine that is busy, a JVM may not answer for many seconds.
    "heartbeat.timeout": 60000,
    "pekko.ask.timeout": "120 s",
    "pekko.framesize": "200m",
    "rest.server.max-content-length": 1 << 30,
    "restart-strategy.exponential-delay.max-backoff": "3 s",
    # Otherwise the REST interface gives answers that are three seconds old.
    "web.refresh-interval": 200,
    # The default of 512 for each shuffle would allow a batch job only sixteen at once.
    "taskmanager.network.sort-shuffle.min-buffers": 32,
    "taskmanager.cpu.cores": 1,
    "taskmanager.memory.task.heap.size": "2g",
    "taskmanager.memory.task.off-heap.size": "512m",
    "taskmanager.memory.framework.heap.size": "128m",
    "taskmanager.memory.framework.off-heap.size": "128m",
    "taskmanager.memory.network.min": "256m",
    "taskmanager.memory.network.max": "256m",
    "taskmanager.memory.managed.size": "1g",
    "taskmanager.memory.jvm-metaspace.size": "256m",
    "taskmanager.memory.jvm-overhead.min": "192m",
    "taskmanager.memory.jvm-overhead.max": "192m",
}


def flink_says(path: str, method: str = "GET") -> Any:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    request = urllib.request.Request(f"http://127.0.0.1:{REST_PORT}/{path}", method=method)
    with direct.open(request, timeout=120) as reply:
        return json.load(reply)


def count_slots() -> int:
    try:
        return int(flink_says("overview")["slots-total"])
    except urllib.error.HTTPError as error:
        if error.code != 503:  # Until the job manager has been elected.
            raise
        return 0


def loopback_binder(folder: Path) -> Path:
    source = Path(__file__).with_name("bind_loopback.cpp")
    # Without the C++ library, whose newer version a worker must be free to load.
    compile_it: Command = [os.environ["CXX"], "-shared", "-fPIC", "-O1", "-nodefaultlibs", source, "-lc", "-o"]
    return downloads.cached(folder / "bind_loopback.so", lambda path: subprocess.run([*compile_it, path], check=True))


def start_task_manager(servers: Servers, name: str, wrapper: Command = (), heap: str = "3g") -> None:
    main = ["org.apache.flink.runtime.taskexecutor.TaskManagerRunner", "--configDir", str(servers.folder)]
    command = [*wrapper, *JAVA, f"-Xmx{heap}", "-XX:+UseParallelGC", "-cp", downloads.flink(), *main]
    variables = {"PATH": f"{os.environ['PATH']}:{BIN}", "TMPDIR": str(servers.folder)}
    servers.start(name, command, {**variables, "LD_PRELOAD": str(loopback_binder(servers.folder))})


def start_job_server(servers: Servers) -> None:
    source = Path(__file__).with_name("FlinkJobServer.java")
    java: Command = [*LIGHT_JAVA, f"-Djava.io.tmpdir={servers.folder}", "-cp", downloads.flink_job_server(), source]
    flags = [f"--flink-master=127.0.0.1:{REST_PORT}", *JOB_SERVER_PORTS]
    servers.start("job-server", [*java, *flags], {"FLINK_CONF_DIR": str(servers.folder)})


def start_flink(
    servers: Servers, task_manager_wrapper: Command = (), slots: int = 2, heap: str = "3g", job_server: bool = True
) -> None:
    """A job manager, two task managers with that many slots each, and the job server. All listen only on loopback."""
    folder = servers.folder
    settings = {
        **FLINK_SETTINGS,
        **dict.fromkeys(["io.tmp.dirs", "web.tmpdir"], folder),
        "taskmanager.numberOfTaskSlots": slots,
        "execution.checkpointing.dir": (folder / "checkpoints").as_uri(),
    }
    (folder / "config.yaml").write_text(
        "".join(f"{name}: {json.dumps(value, default=str)}\n" for name, value in settings.items())
    )
    # Beam's jars stay off the cluster's class path, since they come with each job.
    main = ["org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint", "--configDir", str(folder)]
    servers.start("job-manager", [*LIGHT_JAVA, f"-Djava.io.tmpdir={folder}", "-cp", downloads.flink(), *main])
    if job_server:
        start_job_server(servers)
    # One that finds no job manager waits long before it looks again.
    servers.wait_until("job manager", lambda: is_listening(REST_PORT))
    for number in (1, 2):
        start_task_manager(servers, f"task-manager-{number}", task_manager_wrapper, heap)
    servers.wait_until(
        "Flink cluster", lambda: count_slots() == 2 * slots and (not job_server or is_listening(JOB_PORT))
    )


def flink_client(servers: Servers) -> Command:
    """The command that Flink's own `flink` script runs, for this cluster."""
    variable = f"FLINK_CONF_DIR={servers.folder}"
    java = [*LIGHT_JAVA, f"-Djava.io.tmpdir={servers.folder}", "-cp", downloads.flink()]
    return ["env", variable, *java, "org.apache.flink.client.cli.CliFrontend"]


def start_spark(servers: Servers) -> None:
    """It listens on every interface, so call `leave_network` first."""
    main = ["org.apache.beam.runners.spark.SparkJobServerDriver", "--spark-master-url=local[2]", *JOB_SERVER_PORTS]
    properties = [f"-Djava.io.tmpdir={servers.folder}", "-Dspark.ui.enabled=false"]
    command = [*LIGHT_JAVA, *properties, "-cp", downloads.spark_job_server(), *main]
    servers.start("job-server", command, {"SPARK_LOCAL_IP": "127.0.0.1", "TMPDIR": str(servers.folder)})
    servers.wait_until("job server", lambda: is_listening(JOB_PORT))


def start_prism(servers: Servers) -> None:
    """It listens on every interface, so call `leave_network` first."""
    command: Command = [downloads.prism(), f"--job_port={JOB_PORT}", "--serve_http=false"]
    servers.start("job-server", command, {"TMPDIR": str(servers.folder)})
    servers.wait_until("job server", lambda: is_listening(JOB_PORT))


def main() -> None:
    for port in (REST_PORT, ARTIFACT_PORT, JOB_PORT):
        if is_listening(port):
            sys.exit(f"port {port} is taken; is a cluster running already?")
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    with (
        contextlib.suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory(prefix="millrace-flink-") as folder,
        Servers(Path(folder)) as servers,
    ):
        start_flink(servers)
        print(f"Flink is ready: give a program --runner=flink --flink_master={FLINK_MASTER}")
        print(f"Its job server is {JOB_ENDPOINT}, and its logs are in {folder}. Ctrl-C stops it.", flush=True)
        servers.wait_until("end", lambda: False, float("inf"))


if __name__ == "__main__":
    main()
