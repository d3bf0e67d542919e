// @ts-check
// The address is `#FINDING?FILTERS`. Each part may be missing.

const filters = /** @type {HTMLFormElement} */ (document.getElementById("filters"));
const findings = /** @type {HTMLDetailsElement[]} */ ([...document.querySelectorAll(".finding")]);
/** The id that the address names: a finding's, or that of a symptom that is joined to one. */
let current = "";

function chosen() {
  const entries = [...new FormData(filters)].map(([name, value]) => [name, String(value).trim()]);
  return new URLSearchParams(entries.filter(([, value]) => value));
}

/** @param {HTMLElement} finding @param {string} name @param {string} value */
function matches(finding, name, value) {
  if (name === "q") {
    const text = `${finding.dataset.words} ${finding.querySelector(".message")?.textContent}`.toLowerCase();
    return value.toLowerCase().split(/\s+/).every(word => text.includes(word));
  }
  return name === "status" ? finding.dataset.status?.split(" ").includes(value) : finding.dataset[name] === value;
}

/** @param {string} id */
function findingOf(id) {
  return findings.find(finding => finding.contains(document.getElementById(id)));
}

function filter() {
  const wanted = [...chosen()];
  for (const one of findings) one.hidden = !wanted.every(([name, value]) => matches(one, name, value));
  const counted = findings.filter(one => one.parentElement?.id === "findings");
  const shown = counted.filter(one => !one.hidden).length;
  document.getElementById("shown")?.replaceChildren(wanted.length ? `${shown} of ${counted.length}` : `${shown}`);
  document.getElementById("nothing")?.toggleAttribute("hidden", shown > 0);
}

function writeAddress() {
  const finding = findingOf(current);
  if (!finding?.open || finding.hidden) current = "";
  const query = chosen().toString();
  history.replaceState(null, "", `#${current}${query && "?"}${query}`);
}

function readAddress() {
  const [id, query] = location.hash.slice(1).split("?");
  const finding = findingOf(id);
  // A link to a section leaves the filters as they are.
  if (id && !finding && query === undefined) return filter();
  const wanted = new URLSearchParams(query);
  for (const field of filters.elements) {
    if (field instanceof HTMLInputElement || field instanceof HTMLSelectElement) field.value = wanted.get(field.name) ?? "";
  }
  filter();
  current = finding ? id : "";
  if (!finding) return;
  for (const one of findings) one.open = one === finding;
  finding.hidden = false;
  finding.scrollIntoView();
}

/** @param {string} text */
function shellWord(text) {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

/** @param {HTMLElement} button */
async function copy(button) {
  const source = /** @type {HTMLElement} */ (button.closest(".finding")?.querySelector(button.dataset.copy ?? ""));
  const label = button.dataset.label ??= button.textContent ?? "";
  let text = source.textContent ?? "";
  if (source.matches(".command")) {
    // Only the browser knows where the campaign's folder lies now.
    const folder = decodeURIComponent(new URL(".", location.href).pathname);
    text = location.protocol === "file:" ? `(cd ${shellWord(folder)} &&\n  ${text})` : `(${text})`;
  }
  try {
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
  } catch {
    // A page served over plain HTTP has no clipboard.
    source.hidden = false;
    source.closest("details")?.setAttribute("open", "");
    getSelection()?.selectAllChildren(source);
    button.textContent = "Selected: press Ctrl+C";
  }
  setTimeout(() => { button.textContent = label; }, 2000);
}

for (const event of ["input", "change"]) filters.addEventListener(event, () => { filter(); writeAddress(); });
filters.addEventListener("submit", event => event.preventDefault());
addEventListener("hashchange", readAddress);
addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLElement)) return;
  if (target.dataset.copy) copy(target);
  const finding = target.closest(".finding > summary")?.parentElement;
  if (!(finding instanceof HTMLDetailsElement)) return;
  if (!finding.open) current = finding.id;
  // It opens or closes once this click is over.
  setTimeout(writeAddress);
});
readAddress();
