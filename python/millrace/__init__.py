"""Uses the transforms of a Millrace C++ program in a Beam Python pipeline."""

import os
import subprocess
import sys
import threading
from typing import Self

import apache_beam as beam
from apache_beam.portability import common_urns
from apache_beam.portability.api import beam_expansion_api_pb2
from apache_beam.transforms.external import ExplicitSchemaTransformPayloadBuilder, ExternalTransform

__all__ = ["Service"]

_ANNOUNCEMENT = "listening on "


class Service:
    """A running program whose `main` is `millrace::ExpansionService::run_main`.

    By default the transforms' workers are threads of that program, so keep it open until the pipeline has finished.
    """

    def __init__(self, program: str | os.PathLike[str], *flags: str) -> None:
        """Starts the program on loopback. It ends with `close`, or with this process, however that ends."""
        command = [program, "--port=0", "--until_input_ends", *flags]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        lines = self._process.stdout or ()
        announcement = next((line for line in lines if line.startswith(_ANNOUNCEMENT)), None)
        if announcement is None:
            self._process.communicate()
            raise RuntimeError(
                f"{program} ended with status {self._process.returncode} before it served any transforms; "
                "its reason is on standard error"
            )
        self.address = announcement.removeprefix(_ANNOUNCEMENT).strip()
        # A transform may print, and would stop once a pipe that nobody reads was full.
        self._relay = threading.Thread(target=sys.stdout.writelines, args=(lines,), daemon=True)
        self._relay.start()
        with ExternalTransform.service(self.address) as service:
            request = beam_expansion_api_pb2.DiscoverSchemaTransformRequest()
            self._configs = service.DiscoverSchemaTransform(request).schema_transform_configs

    def transform(self, name: str, /, **settings: object) -> "beam.PTransform":
        """The transform of that name. A setting that is left out keeps the default that C++ gives it."""
        if name not in self._configs:
            raise ValueError(f"no transform is named {name!r}; there are {', '.join(sorted(self._configs))}")
        payload = ExplicitSchemaTransformPayloadBuilder(name, self._configs[name].config_schema, **settings)
        return name >> ExternalTransform(common_urns.schematransform_based_expand.urn, payload, self.address)

    def close(self) -> None:
        with self._process:
            self._process.terminate()
            self._relay.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
