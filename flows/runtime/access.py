"""Host and Origin checks for servers on the loopback interface."""

import re

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

HOST = "127.0.0.1"

# Any port is valid, since an SSH tunnel may forward from another.
_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]+)?", re.IGNORECASE)


def is_same_origin(headers: Headers) -> bool:
    """Return whether a request names a loopback host, and was not sent by another site's page.

    The Host check defeats DNS rebinding, and the Origin check cross-site requests.
    """
    host = headers.get("host", "")
    own_origin = f"http://{host}"
    return bool(_LOOPBACK_HOST.fullmatch(host)) and headers.get("origin", own_origin) == own_origin


def require_same_origin(app: ASGIApp) -> ASGIApp:
    """Wrap `app` so that requests and websockets that fail `is_same_origin` get status 403."""

    async def handle_connection(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or is_same_origin(Headers(scope=scope)):
            await app(scope, receive, send)
        elif scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)
        else:
            await PlainTextResponse("Foreign Host or Origin header.", 403)(scope, receive, send)

    return handle_connection
