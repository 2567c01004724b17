"""Throwaway secured clusters for the tests that break them.

with started(tmp_path, size=3) as cluster:
    client = cluster.client()
    cluster.kill(0)
    cluster.restart(0)
"""

import json
import secrets
import socket
import ssl
import time
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import trustme
from elasticsearch import AuthenticationException, Elasticsearch

from esmm.node import Address, processes
from esmm.node.address import HOST
from esmm.node.credentials import password_hash, transport_identity
from esmm.node.distribution import CURRENT, OLDEST
from esmm.node.layout import Layout, write_private
from esmm.node.server import Server

RELEASES = {release.version: release for release in (OLDEST, CURRENT)}


class Cluster:
    """Members are numbered from 0, and keep their URLs and data across restarts."""

    def __init__(self, folder, version, size, tls, heap, settings):
        self.ca_certs = None
        self.addresses = []
        files = transport_identity()
        https, context = {}, None
        if tls:
            self.ca_certs = folder / "ca.pem"
            files |= _certificate_files(self.ca_certs)
            context = ssl.create_default_context(cafile=self.ca_certs)
            https = {
                "xpack.security.http.ssl.enabled": True,
                "xpack.security.http.ssl.key": "http.key",
                "xpack.security.http.ssl.certificate": "http.crt",
            }
        password = secrets.token_hex(24)
        self.servers = []
        for number, discovery in enumerate(_discovery_settings(size)):
            layout = Layout(folder / f"node-{number}")
            layout.folder.mkdir(mode=0o700)
            write_private(layout.password, password)
            self.servers.append(
                Server(layout, RELEASES[version], heap, https | discovery | settings, files, context)
            )

    @property
    def urls(self):
        return [address.url for address in self.addresses]

    def environment(self):
        """Variables that point esmm at member 0. Pass each of `urls` as `--url` to use them all."""
        return self.addresses[0].environment() | (
            {"ELASTIC_CA_CERTS": str(self.ca_certs)} if self.ca_certs else {}
        )

    def client(self, user=None):
        """A client of all the members, as the superuser or as a user from `add_user`."""
        user = user or self.addresses[0]
        trust = {"ca_certs": str(self.ca_certs)} if self.ca_certs else {}
        return Elasticsearch(
            self.urls, basic_auth=(user.username, user.password), request_timeout=90, **trust
        )

    def start(self):
        for server in self.servers:
            server.launch()
        self.addresses = [server.wait() for server in self.servers]
        self._wait_for_all()

    def kill(self, member=0):
        """kill -9."""
        processes.end(self.servers[member].layout, patience=0)

    def launch_unrecovered(self, member=0):
        """Start a member that answers HTTP but never learns of any index, as each does for a moment."""
        server = self.servers[member]
        replace(server, settings={**server.settings, "gateway.recover_after_data_nodes": 99}).launch()

    def restart(self, member=0):
        """Start a member again and wait until the cluster is whole. The others must be running."""
        self.servers[member].launch()
        self.addresses[member] = self.servers[member].wait()
        self._wait_for_all()

    def add_user(self, name, role):
        """A user with this role, such as `{"indices": [{"names": ["esmm-*"], "privileges": ["read"]}]}`."""
        return self.add_users({name: role})[name]

    def add_users(self, roles):
        """A user for each role, by name.

        The minimal build has users in files alone, which it looks at every 5 s. A restart forgets them.
        """
        users = {name: Address(self.urls[0], name, secrets.token_hex(24)) for name in roles}
        files = {
            "roles.yml": [f"{name}: {json.dumps(role)}\n" for name, role in roles.items()],
            "users_roles": [f"{name}:{name}\n" for name in roles],
            "users": [f"{name}:{password_hash(user.password)}\n" for name, user in users.items()],
        }
        for server in self.servers:
            for file_name, lines in files.items():
                with (server.layout.config / file_name).open("a") as file:
                    file.writelines(lines)
        deadline = time.monotonic() + 60
        for name, user in users.items():
            with self.client(user) as client:
                # The client takes the members in turn.
                while not all(_has_privileges(client) for _ in self.servers):
                    assert time.monotonic() < deadline, f"the cluster did not take the role {name}"
                    time.sleep(0.2)
        return users

    def _wait_for_all(self):
        with self.client() as client:
            client.cluster.health(wait_for_nodes=str(len(self.servers)), timeout="80s")


@contextmanager
def started(folder, *, version=CURRENT.version, size=1, tls=False, heap="512m", settings=None):
    """A running cluster under `folder`, killed on leaving."""
    cluster = Cluster(folder.resolve(), version, size, tls, heap, settings or {})
    try:
        cluster.start()
        yield cluster
    finally:
        for member in range(size):
            cluster.kill(member)


def _certificate_files(ca_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca_path)
    issued = authority.issue_cert(HOST, "localhost")
    return {
        "http.key": issued.private_key_pem.bytes().decode(),
        "http.crt": issued.cert_chain_pems[0].bytes().decode(),
    }


def _discovery_settings(size):
    if size == 1:
        return [{}]
    with ExitStack() as stack:
        ports = [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(size)]
    names = [f"node-{number}" for number in range(size)]
    shared = {
        "discovery.type": "multi-node",
        "discovery.seed_hosts": [f"{HOST}:{port}" for port in ports],
        "cluster.initial_master_nodes": names,
    }
    return [
        shared | {"node.name": name, "transport.port": str(port)}
        for name, port in zip(names, ports, strict=True)
    ]


def _has_privileges(client):
    try:
        privileges = client.security.get_user_privileges()
    except AuthenticationException:
        return False
    return bool(privileges["indices"] or privileges["cluster"])
