"""Stand-ins for AWS's services, on loopback. Each function starts one and returns its URL."""

import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config

from downloads import STORE, cached
from servers import Command, Servers, free_port, is_listening

REGION = "us-east-1"
DUMMY_ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "dummy",
    "AWS_SECRET_ACCESS_KEY": "dummy",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_REGION": REGION,
}
PACKAGES = ["kinesalite@3.3.3", "kinesis-local@0.6.2", "dynalite@4.0.0"]

# It has no option for the address, and would listen on every interface.
KINESIS_LOCAL_ON_LOOPBACK = """
const server = require('net').Server.prototype, listen = server.listen;
server.listen = function (where, ...rest) {
  return listen.call(this, Number(where.port ?? where), '127.0.0.1', ...rest.filter(each => typeof each == 'function'));
};
require('kinesis-local');
"""


def node_modules() -> Path:
    def install(folder: Path) -> None:
        print("fetching local Kinesis and DynamoDB servers, once", file=sys.stderr)
        subprocess.run(["npm", "install", "--silent", "--no-audit", "--prefix", folder, *PACKAGES], check=True)

    return cached(STORE / "+".join(PACKAGES), install) / "node_modules"


def client(service: str, url: str, key: str = "dummy", secret: str = "dummy") -> Any:
    keys = {"aws_access_key_id": key, "aws_secret_access_key": secret}
    return boto3.client(service, endpoint_url=url, region_name=REGION, config=Config(proxies={}), **keys)


def _start(servers: Servers, name: str, port: int, command: Command, variables: Mapping[str, str]) -> str:
    servers.start(name, command, variables)
    servers.wait_until(name, lambda: is_listening(port))
    return f"http://127.0.0.1:{port}"


def _start_module(servers: Servers, module: str, settings: str, name: str = "") -> str:
    port = free_port()
    script = f"require('{module}')({settings}).listen({port}, '127.0.0.1')"
    return _start(servers, name or module, port, ["node", "-e", script], {"NODE_PATH": str(node_modules())})


def start_kinesalite(servers: Servers) -> str:
    return _start_module(
        servers, "kinesalite", "{shardLimit: 2000, createStreamMs: 0, updateStreamMs: 0, deleteStreamMs: 0}"
    )


def start_dynalite(servers: Servers, name: str = "dynalite") -> str:
    return _start_module(servers, "dynalite", "{createTableMs: 0, deleteTableMs: 0}", name)


def start_kinesis_local(servers: Servers) -> str:
    port = free_port()
    variables = {
        "NODE_PATH": str(node_modules()),
        "KINESIS_MOCK_PLAIN_PORT": str(port),
        "KINESIS_MOCK_TLS_PORT": str(free_port()),
        "KINESIS_MOCK_CERT_PATH": str(node_modules() / "kinesis-local" / "server.json"),
        "SHARD_LIMIT": "2000",
        "LOG_LEVEL": "ERROR",
    }
    return _start(servers, "kinesis-local", port, ["node", "-e", KINESIS_LOCAL_ON_LOOPBACK], variables)


def start_moto(servers: Servers) -> str:
    port = free_port()
    return _start(servers, "moto", port, ["moto_server", "-H", "127.0.0.1", "-p", str(port)], DUMMY_ENVIRONMENT)


def await_stream(kinesis: Any, name: str) -> None:
    kinesis.get_waiter("stream_exists").wait(StreamName=name, WaiterConfig={"Delay": 0.1, "MaxAttempts": 600})
