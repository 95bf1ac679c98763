"""Serving the explorer."""

import errno
import ipaddress
import socket
import sys
import threading
from collections.abc import Sequence

from panel.io.server import get_server
from tornado.web import RequestHandler

from lanes.explorer.hosting.host import Host
from lanes.explorer.hosting.limits import Limits
from lanes.explorer.session import prepare_process, session_view
from lanes.training.engines.choice import FUSED_CPU
from lanes.utils.errors import LanesError, checked_int, quote

PORT = 5006
_SPARE_PORTS = 20
_FORGET_MS = 15_000  # after which a tab that vanished without a word is closed; also its time to connect


def explore(
    *,
    port: int | None = None,
    browser: bool = True,
    address: str = "127.0.0.1",
    origins: Sequence[str] = (),
    **limits: int,
) -> None:
    """Serve the explorer until interrupted.

    Parameters
    ----------
    port
        By default the first free one from 5006.
    browser
        Whether to open it in a browser.
    address
        The address of this machine to listen at.
    origins
        The hosts, such as `lab.example.org` or `10.0.0.5:5006`, by which visitors reach it other than as
        localhost.
    **limits
        What a visitor may ask for at most, such as `width=128`. docs/hosting.md lists them.
    """
    host = Host(Limits.from_environment(limits))
    port = _free_port(address, port)
    prepare_process()
    local = ["localhost", "127.0.0.1", *([] if ":" in address else [address])]
    if not origins and address != "localhost" and not _is_loopback(address):
        local += [socket.gethostname(), socket.getfqdn()]
    server = get_server(
        lambda: session_view(host),
        port=port,
        address=address,
        websocket_origin=[*(f"{name}:{port}" for name in local), *origins],
        title="lanes",
        show=browser,
        extra_patterns=[(r"/explorer/?", _ToRoot)],
        unused_session_lifetime_milliseconds=_FORGET_MS,
        check_unused_sessions_milliseconds=1000,
    )
    threading.Thread(target=FUSED_CPU.prepare, name="lanes-warm-up", daemon=True).start()
    host.warm_up()
    name = "localhost" if address in ("127.0.0.1", "0.0.0.0") else address
    print(f"The explorer is at http://{name}:{port}/ (Ctrl+C stops it).", file=sys.stderr, flush=True)
    try:
        server.run_until_shutdown()
    finally:
        host.queue.close()


class _ToRoot(RequestHandler):
    """A link made under `panel serve` opens here too."""

    def get(self) -> None:
        self.redirect(f"{'../' if self.request.path.endswith('/') else './'}?{self.request.query}")


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False


def _free_port(address: str, port: int | None) -> int:
    wanted = range(PORT, PORT + _SPARE_PORTS) if port is None else [checked_int("The port", port, 0, 65_535)]
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    for candidate in wanted:
        try:
            with socket.create_server((address, candidate), family=family) as probe:
                return int(probe.getsockname()[1])
        except (OSError, TypeError) as error:
            if getattr(error, "errno", None) != errno.EADDRINUSE:
                raise LanesError(
                    f"Cannot serve at {quote(address)}, port {candidate} ({error}). "
                    "Give an address of this machine, and a port above 1023."
                ) from None
    raise LanesError(f"Port {wanted[0]} is in use. Stop what runs there, or choose another with --port.")
