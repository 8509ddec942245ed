"""Google's kinds of credentials, against a mock of the servers that give tokens."""

import base64
import json
import time
import urllib.parse

import botocore.auth
import botocore.awsrequest
import botocore.credentials
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

import local_stores
import processes
from servers import free_port
from spoiling_proxy import SpoilingProxy
from store_trials import GcsTest

KEY = rsa.generate_private_key(65537, 2048)
PEM = KEY.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


def as_json(status, **fields):
    return status, {}, json.dumps(fields).encode()


def signer_of(assertion):
    text, _, signature = assertion.rpartition(".")
    KEY.public_key().verify(
        base64.urlsafe_b64decode(signature + "=="), text.encode(), padding.PKCS1v15(), hashes.SHA256()
    )
    claim = json.loads(base64.urlsafe_b64decode(text.partition(".")[2] + "=="))
    return f"{claim['iss']} for {claim['scope'].rpartition('/')[2]}"


def caller_of(proof):
    """Checks the signature as AWS would, by botocore's signer."""
    call = json.loads(urllib.parse.unquote(proof))
    headers = {each["key"]: each["value"] for each in call["headers"]}
    signature = headers.pop("Authorization").rpartition("Signature=")[2]
    request = botocore.awsrequest.AWSRequest(call["method"], call["url"], headers)
    request.context["timestamp"] = headers["x-amz-date"]
    signer = botocore.auth.SigV4Auth(botocore.credentials.Credentials("dummy", "dummy"), "sts", "us-east-1")
    assert signature == signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
    return f"{headers['host']} for {headers['x-goog-cloud-target-resource']}"


def give_token(request):
    """A token says how it was come by."""
    if request.path == "/proof":
        return as_json(200, id=f"from {request.headers['Metadata']}")
    if request.path.endswith(":generateAccessToken"):
        asked = json.loads(request.body)
        own = request.headers["Authorization"].removeprefix("Bearer ")
        return as_json(200, accessToken=f"{own} as robot for {asked['scope'][0].rpartition('/')[2]}")
    form = dict(urllib.parse.parse_qsl(request.body.decode()))
    if "assertion" in form:
        token = signer_of(form["assertion"])
    elif form.get("subject_token_type") == "aws4_request":
        token = caller_of(form["subject_token"])
    elif "subject_token" in form:
        token = f"{form['subject_token']} in {form['audience']}"
    elif "refresh_token" in form:
        client = form.get("client_id") or base64.b64decode(request.headers["Authorization"].split()[1]).decode()
        token = f"{form['refresh_token']} of {client}"
    else:
        token = request.headers["Metadata-Flavor"]
    return as_json(200, access_token=token, expires_in=3600)


class Credentials(GcsTest):
    def setUp(self):
        super().setUp()
        self.put("a", b"found")
        self.tokens = self.enterContext(SpoilingProxy("", give_token))
        self.store = self.proxy()
        self.machine = {"GCE_METADATA_HOST": self.tokens.url.removeprefix("http://")}
        self.user = {
            "type": "authorized_user",
            "client_id": "c",
            "refresh_token": "a/b&c",
            "token_uri": self.tokens.url,
        }

    def reader(self):
        return self.trial("copy_lines", f"--input={self.root}/a")

    def in_file(self, credentials):
        (self.scratch / "credentials").write_text(json.dumps(credentials))
        return {"GOOGLE_APPLICATION_CREDENTIALS": "credentials"}

    def token_sent(self, variables):
        self.reader().start(**variables).ends(0)
        self.assertEqual(self.published(), ["found"])
        return self.store.requests[-1][2].get("Authorization", "").removeprefix("Bearer ")

    def test_each_kind_gives_its_token(self):
        url = self.tokens.url
        (self.scratch / "proof").write_text("signed\n")
        key = {"type": "service_account", "client_email": "key", "private_key": PEM.decode(), "token_uri": url}
        as_robot = {"service_account_impersonation_url": f"{url}/robot:generateAccessToken"}
        federated = {"type": "external_account", "audience": "pool", "subject_token_type": "jwt", "token_url": url}
        by_url = {
            "url": f"{url}/proof",
            "headers": {"Metadata": "Azure"},
            "format": {"type": "json", "subject_token_field_name": "id"},
        }
        # The mock only checks the signature of a request to this address, and nothing sends it.
        by_aws = {
            "environment_id": "aws1",
            "regional_cred_verification_url": "https://sts.{region}.invalid?Action=GetCallerIdentity&Version=2011-06-15",
        }
        workforce = {"client_id": "c", "client_secret": "s", "refresh_token": "r", "token_url": url}
        kinds = {
            "key for devstorage.read_write": key,
            "a/b&c of c": self.user,
            "r of c:s": {"type": "external_account_authorized_user", **workforce},
            "key for cloud-platform as robot for devstorage.read_write": {
                "type": "impersonated_service_account",
                "source_credentials": key,
                **as_robot,
            },
            "signed in pool": {**federated, "credential_source": {"file": "proof"}},
            "from Azure in pool as robot for devstorage.read_write": {
                **federated,
                "credential_source": by_url,
                **as_robot,
            },
            "sts.us-east-1.invalid for pool": {
                **federated,
                "credential_source": by_aws,
                "subject_token_type": "aws4_request",
            },
        }
        self.assertEqual([self.token_sent({}), self.token_sent(self.machine)], ["", "Google"])
        for expected, credentials in kinds.items():
            self.assertEqual(self.token_sent(self.in_file(credentials)), expected)

    def test_stale_login_reads_what_is_public_and_explains_a_refusal(self):
        self.tokens.intercept = lambda request: as_json(400, error="invalid_grant")
        self.assertEqual(self.token_sent(self.in_file(self.user)), "")
        self.store.intercept = lambda request: (401, {}, b"")
        job = self.reader().start(**self.in_file(self.user)).ends(1, "HTTP 401", "invalid_grant")
        self.assertNotIn("a/b&c", job.said())

    def test_refused_token_is_renewed(self):
        self.tokens.intercept = lambda request: as_json(
            200, access_token=f"t{len(self.tokens.requests)}", expires_in=99
        )
        self.store.intercept = lambda request: (
            (401, {}, b"") if "alt=media" in request.path and request.headers["Authorization"] == "Bearer t1" else None
        )
        self.assertEqual(self.token_sent(self.machine), "t2")

    def test_token_serves_on_while_it_cannot_be_renewed(self):
        def fail_after_first(request):
            return as_json(200, access_token="t", expires_in=6) if len(self.tokens.requests) == 1 else (403, {}, b"")

        def outlast_half_its_life(request):
            if len(self.store.requests) == 1:
                time.sleep(3)

        self.tokens.intercept, self.store.intercept = fail_after_first, outlast_half_its_life
        self.reader().start(**self.machine).ends(0, "cannot get a token")
        self.assertEqual(self.store.requests[1][2]["Authorization"], "Bearer t")

    def test_metadata_server_that_starts_late_is_waited_for(self):
        port = free_port()
        job = self.reader().start(GCE_METADATA_HOST=f"127.0.0.1:{port}")
        self.until("a warning", lambda: "trying again" in job.said(), job)
        self.enterContext(SpoilingProxy("", give_token, port=port))
        job.ends(0)
        self.assertEqual(self.store.requests[-1][2]["Authorization"], "Bearer Google")


if __name__ == "__main__":
    processes.main(local_stores.fake_gcs)
