// The platform's API, for the site's own scripts.

export const csrfToken = document.querySelector("meta[name=csrf-token]").content;

/** Call an operation, such as `api("POST", "runs/ID/annotations", {...})`. A refusal throws its one line. */
export async function api(method, path, body) {
  const response = await fetch(`/api/v1/${path}`, {
    method,
    headers: { "Content-Type": "application/json", "X-CSRFToken": csrfToken },
    body: body === undefined ? undefined : JSON.stringify(body),
  });
  const answer = response.headers.get("Content-Type")?.includes("json") && response.status !== 204 ? await response.json() : null;
  if (!response.ok) throw new Error(answer?.detail ?? `The platform answered ${response.status}. Try again.`);
  return answer;
}
