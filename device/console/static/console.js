// Every page works without this. It keeps parts of a page fresh, drops a repeated submit, and takes enrolment's steps unasked.

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const offline = document.getElementById("offline");
const served = new Map([...document.querySelectorAll("main [id]")].map((part) => [part.id, part.innerHTML]));
const SENDING_MS = 3000;
const STEP_MS = 30000;
let sentAt = -Infinity;
const sending = () => performance.now() - sentAt < SENDING_MS;

// While one form is on its way, no form is sent and the page stays as it is.
document.addEventListener("submit", (event) => {
  if (event.target.method !== "post" || "repeatable" in event.target.dataset) return;
  if (sending()) event.preventDefault();
  else sentAt = performance.now();
});

function buttonPlaces() {
  const place = (box) => `${Math.round(box.x + scrollX)} ${Math.round(box.y + scrollY)}`;
  return new Map([...document.querySelectorAll("main button")].map((button) => [button, place(button.getBoundingClientRect())]));
}

// A tap that is already on its way was meant for what was there before. The style sheet makes these ignore it.
function markMoved(before) {
  for (const [button, place] of buttonPlaces()) {
    if (before.get(button) === place) continue;
    button.classList.remove("moved");
    button.getAnimations(); // Applies the removal, so that the animation starts again.
    button.classList.add("moved");
  }
}

// A part is replaced only when the server's version has changed, so that focus and choices stay.
async function refresh(parts, address = location.href) {
  const response = await fetch(address, { headers: { "X-Live": document.body.dataset.page }, signal: AbortSignal.timeout(10000) });
  if (response.redirected) return location.assign(response.url);
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (sending()) return;
  const before = buttonPlaces();
  for (const part of parts) {
    const fresh = page.getElementById(part.id) ?? document.createElement("div");
    if (fresh.innerHTML === served.get(part.id)) continue;
    // What the last form reported is no longer so. A secret that is shown only once stays.
    if ("endsNotice" in part.dataset) document.querySelector("#done:not(:has(.secret))")?.remove();
    served.set(part.id, fresh.innerHTML);
    const link = part.contains(document.activeElement) && document.activeElement.href;
    const preview = part.querySelector("#preview");
    if (preview) fresh.querySelector("#preview")?.replaceWith(preview);
    part.replaceChildren(...fresh.childNodes);
    [...part.querySelectorAll("a")].find((other) => other.href === link)?.focus({ preventScroll: true });
  }
  markMoved(before);
}

// A part comes from this page, or from the lighter one that its data-live names.
async function keepLive(parts) {
  const sources = [...new Set(parts.map((part) => part.dataset.live))];
  const refreshFrom = (source) => refresh(parts.filter((part) => part.dataset.live === source), source || location.href);
  for (;;) {
    await sleep(1000);
    if (!document.hidden) offline.hidden = await Promise.all(sources.map(refreshFrom)).then(() => true, () => false);
  }
}

async function guide(panel) {
  const parts = document.querySelectorAll("#guide, #ways-on, #samples");
  for (let next; (next = panel.querySelector("[data-pause]")); ) {
    await sleep(Number(next.dataset.pause));
    try {
      const request = { method: "POST", headers: { "X-CSRF-Token": panel.dataset.csrf }, signal: AbortSignal.timeout(STEP_MS) };
      if (!(await fetch(panel.dataset.guide, request)).ok) return location.reload();
      await refresh(parts);
      offline.hidden = true;
    } catch {
      // The network is cut. Once it is back, show what happened meanwhile, and go on.
      offline.hidden = false;
      while (!offline.hidden) offline.hidden = await sleep(1000).then(() => refresh(parts)).then(() => true, () => false);
    }
  }
}

async function keepPreview() {
  for (let frame = 0; ; frame++) {
    await sleep(200);
    const preview = document.getElementById("preview");
    if (preview?.complete) preview.src = `${preview.src.split("?")[0]}?${frame}`;
  }
}

// Back and a reload then fetch a page that answered a form, instead of showing the browser's error.
history.replaceState(null, "");

const live = [...document.querySelectorAll("[data-live]")];
if (live.length) keepLive(live);
const panel = document.querySelector("[data-guide]");
if (panel) {
  guide(panel);
  keepPreview();
}
