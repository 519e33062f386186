// Calls to the logger.

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

async function call(method, action, body, patienceMs) {
  const response = await fetch(`api/${action}`, {
    method,
    headers: { "X-Vehiclelogger": "page" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(patienceMs),
  });
  if (!response.ok) throw new Refusal(response.status, (await response.json()).detail);
  return response;
}

export const status = async () => (await call("GET", "status", undefined, 4000)).json();

export const act = async (action, body = {}) => (await call("POST", action, body, 30000)).json();

/** The camera's newest picture, or null while it has none. */
export async function picture(camera) {
  const jpeg = await (await call("POST", "preview", { camera }, 4000)).blob();
  return jpeg.size ? createImageBitmap(jpeg) : null;
}
