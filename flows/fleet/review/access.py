"""Access control of the review app: a token, then a cookie, and no foreign Host or Origin."""

import secrets
from collections.abc import Awaitable, Callable
from pathlib import Path

from fastapi import Request, Response
from fastapi.responses import FileResponse, JSONResponse, PlainTextResponse, RedirectResponse

import reports.review
from flows.runtime.access import is_same_origin

STATIC_DIRECTORY = Path(str(reports.review.__file__)).with_name("static")
COOKIE_LIFETIME_S = 30 * 24 * 3600

_SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; "
        "frame-ancestors 'none'; base-uri 'none'; form-action 'self'"
    ),
    "Cache-Control": "no-cache",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_NOT_LOGGED_IN = "This browser is not logged in. Reload the page to log in."


async def enforce_access(
    token: str, request: Request, call_next: Callable[[Request], Awaitable[Response]]
) -> Response:
    """Pass on only the requests that come from the app's own page and carry `token`."""
    response = _intercept_request(token, request) or await call_next(request)
    for name, value in _SECURITY_HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def _intercept_request(token: str, request: Request) -> Response | None:
    """Return the refusal or the login redirect for `request`, or None if it is authorised."""
    headers, is_root = request.headers, request.scope["path"] == "/"
    is_own_page = headers.get("sec-fetch-site", "none") in ("same-origin", "none")
    # A link in a mail may open the page, which discloses nothing to the linking site.
    is_navigation = is_root and headers.get("sec-fetch-dest") == "document"
    if not (is_same_origin(headers) and (is_own_page or is_navigation)):
        return PlainTextResponse("The review app answers only its own page.", 403)

    # Browsers share cookies between a host's ports, so each app needs its own name.
    cookie_name = f"virem-review-{request.url.port}"
    if is_root and _is_token(request.query_params.get("token", "").strip(), token):
        response = RedirectResponse("/", 303)  # Browsers keep the fragment, such as #event=ID.
        response.set_cookie(cookie_name, token, COOKIE_LIFETIME_S, httponly=True, samesite="lax")
        return response
    if _is_token(request.cookies.get(cookie_name, ""), token):
        return None
    if is_root:
        return FileResponse(STATIC_DIRECTORY / "login.html", 401)
    return JSONResponse({"detail": _NOT_LOGGED_IN}, 401)


def _is_token(candidate: str, token: str) -> bool:
    return secrets.compare_digest(candidate.encode(), token.encode())
