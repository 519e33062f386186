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

export const models = async () => (await call("GET", "models", undefined, 4000)).json();

export const route = async () => (await call("GET", "route", undefined, 4000)).json();

export const steering = async (key) => (await call("POST", "steering", { key }, 2000)).json();

/** The newest picture of `preview` or `attention`, or null while there is none. */
export async function picture(kind, camera) {
  const jpeg = await (await call("POST", kind, { camera }, 4000)).blob();
  return jpeg.size ? createImageBitmap(jpeg) : null;
}
