// HTTP requests to the server.

export class RequestError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** GET `/api/${path}`, or POST `body` to it. Resolve to the response, or throw a RequestError. */
export async function fetchResponse(path, body) {
  const options = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(`/api/${path}`, options).catch(() => {
    throw new RequestError(0, "The server does not answer. Start virem review again.");
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new RequestError(response.status, typeof detail === "string" ? detail : response.statusText);
}

export const fetchJson = async (path, body) => (await fetchResponse(path, body)).json();
