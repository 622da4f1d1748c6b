// Sends the photo and the form to the server, and shows the answer. Names and messages are only ever set as text.

const $ = (id) => document.getElementById(id);
const form = document.querySelector("form");
const downloads = [...document.querySelectorAll("[data-panel]")];
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const NO_SERVER = "The server does not answer. Is `mmwxsod app` still running?";

let photo = null;
let outdated = false; // whether the photo or the form changed since the last preview was asked for

/** The server's response. A failure throws a sentence for the visitor. */
async function ask(url, options) {
  const response = await fetch(url, options).catch(() => Promise.reject(new Error(NO_SERVER)));
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(detail ?? `The server failed with status ${response.status}. Its terminal says why.`);
}

function post(url, format = form.elements.format.value) {
  const body = new FormData(form);
  body.set("photo", photo);
  body.set("format", format);
  return ask(url, { method: "POST", body });
}

/** Draws a preview. With none, it empties the panels, so that no old result stands beside a message. */
function show(preview, message = "") {
  const { pictures = {}, labels = {}, box, area, width, height, weather, weather_scores, severity } = preview ?? {};
  $("message").textContent = message;
  for (const button of downloads) {
    const panel = button.dataset.panel;
    $(panel).src = pictures[panel] ?? "data:,";
    $(panel).hidden = button.disabled = !pictures[panel];
  }

  $("found").textContent = preview ? `No object was found in this ${width}×${height} photo.` : "";
  $("box").hidden = !box;
  if (box) {
    const [left, top, right, bottom] = box;
    $("box").style.inset = [top / height, 1 - right / width, 1 - bottom / height, left / width].map(percent).join(" ");
    $("found").textContent =
      `The object covers ${percent(area)} of this ${width}×${height} photo, ` +
      `in the box from (${left}, ${top}) to (${right}, ${bottom}).`;
  }

  const likeliest = Object.entries(weather_scores ?? {}).sort((a, b) => b[1] - a[1]).slice(0, 4);
  $("scores").replaceChildren(...likeliest.map(([name, score]) => bar(labels[name] ?? name, score)));
  if (preview && !weather) $("scores").textContent = "This model names no weather.";
  $("estimate").textContent = severity != null && weather !== "clean" ? `Estimated severity: ${severity.toFixed(2)}` : "";
}

function bar(name, value) {
  const label = document.createElement("label");
  label.append(`${name} ${percent(value)}`, Object.assign(document.createElement("progress"), { value }));
  return label;
}

/** Asks for one preview at a time, and ends with that of the last change. */
async function refresh() {
  outdated = true;
  if (!photo || $("results").ariaBusy === "true") return;
  $("results").ariaBusy = "true";
  while (outdated && photo) {
    outdated = false;
    const sent = photo;
    try {
      const preview = await (await post("preview")).json();
      if (sent === photo) show(preview);
    } catch (error) {
      if (sent === photo) show(null, error.message);
    }
  }
  $("results").ariaBusy = "false";
}

/** Takes a copy of the file, which then works for as long as the page is open, whatever happens on the disk. */
async function choose(name, getFile) {
  $("name").textContent = name;
  try {
    const file = await getFile();
    const limit = $("file").dataset.limit;
    if (file.size > limit) throw new Error(`${name} is larger than the limit of ${limit / 1e6} MB.`);
    photo = new File([await file.arrayBuffer()], name);
    show(null);
    refresh();
  } catch (error) {
    photo = null;
    show(null, error.message);
  }
}

function chooseFirst([file]) {
  if (file) choose(file.name, () => file);
}

async function download(button) {
  const { panel } = button.dataset;
  const label = button.textContent;
  Object.assign(button, { disabled: true, textContent: "Preparing…" });
  try {
    const response = await post("predict", panel === "result" ? undefined : panel);
    const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
    const href = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    $("message").textContent = "";
  } catch (error) {
    $("message").textContent = error.message;
  }
  Object.assign(button, { disabled: $(panel).hidden, textContent: label });
}

form.oninput = ({ target }) => {
  if (target === $("file")) {
    chooseFirst(target.files);
    target.value = ""; // so that the same file can be chosen again
    return;
  }
  if (target === $("severity-box")) {
    if (!target.validity.valid) return; // empty, half typed or out of range
    form.elements.severity.value = target.value;
  }
  if (target === form.elements.severity) $("severity-box").value = target.value;
  refresh();
};
form.onsubmit = document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  chooseFirst(event.dataTransfer.files);
};
document.addEventListener("paste", (event) => chooseFirst(event.clipboardData.files));
for (const button of downloads) button.onclick = () => download(button);
for (const button of document.querySelectorAll("[data-example]")) {
  const name = button.dataset.example;
  button.onclick = () => choose(name, async () => (await ask(`static/${name}`)).blob());
}
