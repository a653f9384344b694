// Draws the profile that flame_graph.c puts in the page. Its texts are a container's: they go only into
// textContent and attributes' values.
"use strict";

const NARROWEST_FRAME = 1.5; // in pixels
const NARROWEST_LABEL = 38;
const LETTER_WIDTH = 7;
const POOR_SHARE = 0.05;
const KINDS = {
  language: "Python, Java or JavaScript", program: "program", library: "library", jit: "generated code",
  kernel: "kernel", unnamed: "no name", missing: "missing frames",
};

const byId = (id) => document.getElementById(id);
const profile = JSON.parse(byId("profile").textContent);
const graph = byId("graph");
const tooltip = byId("tooltip");
const search = byId("search");

const functionsOf = (side) => side.functions.map(([name, file, kind]) => ({ name, file, kind }));
const functions = functionsOf(profile);
const { base } = profile;
const isFolded = (key) => typeof key === "number" && key < 0;
let root = buildGraph(profile.showsRuntime);
const view = { zoomed: root, current: root, matches: new Set(), nodeOf: new Map() };

function newNode(func, parent) {
  const depth = parent ? parent.depth + 1 : 0;
  return { func, parent, depth, children: [], total: 0, self: 0, samples: 0, start: 0, before: 0 };
}

// Calls `visit` on a node and, where that gives true, on its children.
function walk(top, visit) {
  for (const pending = [top]; pending.length > 0;) {
    const node = pending.pop();
    if (visit(node)) {
      node.children.forEach((child) => pending.push(child));
    }
  }
}

function buildTree(stacks, named, showsRuntime) {
  const top = newNode({ name: "all", file: "", kind: "thread" }, null);
  const childOf = (node, key) => {
    node.index = node.index || new Map();
    if (!node.index.has(key)) {
      const func = typeof key === "number" ? named[key] : { name: key, file: "thread", kind: "thread" };
      node.index.set(key, newNode(func, node));
      node.children.push(node.index.get(key));
    }
    return node.index.get(key);
  };

  for (const [weight, samples, ...path] of stacks) {
    const shown = path.filter((key) => showsRuntime || !isFolded(key));
    const innermost = shown.map((key) => (isFolded(key) ? ~key : key)).reduce(childOf, top);
    innermost.self += weight;
    for (let node = innermost; node; node = node.parent) {
      node.total += weight;
      node.samples += samples;
    }
  }
  walk(top, (node) => {
    node.index = null;
    node.children.sort((a, b) => b.total - a.total || (a.func.name < b.func.name ? -1 : 1));
    let start = node.start;
    for (const child of node.children) {
      child.start = start;
      start += child.total;
    }
    return true;
  });
  return top;
}

// Each node gets the weight of the base's stacks with the same names, scaled to this profile's runs or seconds.
function buildGraph(showsRuntime) {
  const top = buildTree(profile.stacks, functions, showsRuntime);
  const twins = new Map(base ? [[top, [buildTree(base.stacks, functionsOf(base), showsRuntime)]]] : []);
  walk(top, (node) => {
    const same = twins.get(node) || [];
    const below = same.flatMap((twin) => twin.children);
    const byName = new Map();
    below.forEach((twin) => byName.set(twin.func.name, [...(byName.get(twin.func.name) || []), twin]));
    same.forEach((twin) => { node.before += (twin.total * base.newDivisor) / base.divisor; });

    // A program's one thread may have been renamed with it.
    const isAlone = node === top && node.children.length === 1 && below.length === 1;
    node.children.forEach((child) => twins.set(child, isAlone ? below : byName.get(child.func.name)));
    return same.length > 0;
  });
  return top;
}

// From -1 for code that is all but gone to 1 for new code.
const changeOf = (node) => (node.total - node.before) / (Math.max(node.total, node.before) || 1);

function describeChange(node) {
  const [before, after] = [node.before, node.total].map((weight) => weight / base.newDivisor);
  return `${after < before ? "−" : "+"}${amount(Math.abs(after - before))} a ${base.unit}, from ${amount(before)}`;
}

function count(number, noun) {
  const digits = number.toLocaleString("en-US");
  return noun ? `${digits} ${noun}${number === 1 ? "" : "s"}` : digits;
}

function percent(share) {
  return share > 0 && share < 0.001 ? "<0.1%" : `${(100 * share).toFixed(1)}%`;
}

function duration(nanoseconds) {
  const units = [[3600e9, "h"], [60e9, "min"], [1e9, "s"], [1e6, "ms"], [1e3, "µs"]];
  const [size, unit] = units.find(([least]) => nanoseconds >= least) || [1, "ns"];
  return `${Number((nanoseconds / size).toPrecision(3))} ${unit}`;
}

const amount = (weight) => (profile.weighsTime ? duration(weight) : count(weight));
const shareOfAll = (weight) => percent(weight / (root.total || 1));

function append(parent, tag, text = "", className = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  element.className = className;
  return element;
}

function appendPair(list, term, value, className) {
  const pair = append(list, "div", "", className);
  append(pair, "dt", term);
  append(pair, "dd", value);
}

function describeProfile() {
  const labels = new Map(profile.labels);
  const rates = [...new Set([profile.leastFrequency, profile.mostFrequency])].map((rate) => count(rate));
  document.title = `${profile.title}: ociperf flame graph`;
  byId("title").textContent = profile.title;
  const rate = profile.meanFrequency ? `a mean of ${count(profile.meanFrequency)}` : rates.join(" to ");
  byId("about").textContent = [
    !profile.isOfImage && labels.has("container_name") && labels.get("image"),
    (profile.isOfImage || profile.runs > 1) && count(profile.runs, "run"),
    `${profile.event} at ${rate} Hz for ${duration(profile.sampledTime)}`,
    `${new Date(1000 * profile.from).toISOString().slice(0, 19).replace("T", " ")} UTC`,
  ].filter(Boolean).join(" · ");

  const figure = (term, value, isPoor) => appendPair(byId("figures"), term, value, isPoor ? "poor" : "");
  figure(profile.weighsTime && profile.event !== "off-cpu" ? "CPU time" : profile.event, amount(root.total));
  if (base) {
    figure(`against ${base.title}`, describeChange(root));
    base.warnings.forEach((text) => append(byId("notes"), "li", `Warning: in the base, ${text}`, "warning"));
  }
  figure("samples", count(root.samples));
  figure("lost", count(profile.lost), profile.lost > 0);
  figure("cut stacks", percent(profile.cut), profile.cut >= POOR_SHARE);
  figure("unnamed frames", percent(profile.unnamed), profile.unnamed >= POOR_SHARE);

  profile.warnings.forEach((text) => append(byId("notes"), "li", `Warning: ${text}`, "warning"));
  profile.hints.forEach((text) => append(byId("notes"), "li", `Hint: ${text}`));
  labels.forEach((value, key) => appendPair(byId("labels"), key, value));

  const present = new Set();
  walk(root, (node) => !base && present.add(node.func.kind));
  (base ? ["gained", "lost"] : []).forEach((change) => append(byId("legend"), "li", change, change));
  Object.keys(KINDS).filter((kind) => present.has(kind))
    .forEach((kind) => append(byId("legend"), "li", KINDS[kind], kind));
}

// From -1 to 1, and the same for the same name, so that neighbours differ and a function keeps its colour.
function shade(name) {
  let hash = 0;
  for (let i = 0; i < name.length; i++) {
    hash = (hash * 31 + name.charCodeAt(i)) % 1009;
  }
  return hash / 504 - 1;
}

// Where a name does not fit, its namespaces or its package's path go first: its end tells more.
function label(name, width) {
  const qualifier = /^((\w+|\(anonymous namespace\))::|[\w.-]+\/)/;
  let rest = name;
  while (rest.length * LETTER_WIDTH > width && qualifier.test(rest)) {
    rest = rest.replace(qualifier, "");
  }
  return rest === name ? name : `…${rest}`;
}

function drawFrame(frames, node, left, width) {
  const { func } = node;
  const text = width >= NARROWEST_LABEL ? label(func.name, width) : "";
  const element = append(frames, "div", text, `frame ${base ? (changeOf(node) > 0 ? "gained" : "lost") : func.kind}`);
  element.style.setProperty("--change", Math.abs(changeOf(node)).toFixed(2));
  element.classList.toggle("match", view.matches.has(func));
  element.classList.toggle("above", node.depth < view.zoomed.depth);
  element.setAttribute("role", "treeitem");
  element.setAttribute("aria-level", node.depth + 1);
  element.setAttribute("aria-label", `${func.name}, ${shareOfAll(node.total)}`);
  element.style.left = `${left}px`;
  element.style.width = `${Math.max(width - 1, 1)}px`;
  element.style.setProperty("--depth", node.depth);
  element.style.setProperty("--shade", base ? 0 : shade(func.name).toFixed(2));
  view.nodeOf.set(element, node);
}

function draw() {
  const { zoomed } = view;
  const frames = document.createDocumentFragment();
  const fullWidth = graph.clientWidth;
  const scale = fullWidth / (zoomed.total || 1);
  let deepest = zoomed.depth;

  view.nodeOf.clear();
  for (let node = zoomed.parent; node; node = node.parent) {
    drawFrame(frames, node, 0, fullWidth);
  }
  walk(zoomed, (node) => {
    const isWideEnough = node.total * scale >= NARROWEST_FRAME;
    if (isWideEnough) {
      drawFrame(frames, node, (node.start - zoomed.start) * scale, node.total * scale);
      deepest = Math.max(deepest, node.depth);
    }
    return isWideEnough;
  });
  graph.replaceChildren(frames);
  graph.style.setProperty("--rows", deepest + 1);
  byId("reset").disabled = zoomed === root;
  tooltip.hidden = true;
  select(view.current);
}

// Gives the node's element, if it is drawn.
function select(chosen) {
  let found = null;
  view.current = chosen;
  view.nodeOf.forEach((node, element) => {
    element.classList.toggle("current", node === chosen);
    found = node === chosen ? element : found;
  });
  graph.ariaActiveDescendantElement = found;
  return found;
}

function zoom(node) {
  view.zoomed = node;
  view.current = node;
  draw();
}

function showTooltip(node, x, y) {
  tooltip.replaceChildren();
  append(tooltip, "div", node.func.name, "name");
  append(tooltip, "div", node.func.file, "file");
  const list = append(tooltip, "dl");
  appendPair(list, "Total", `${shareOfAll(node.total)} · ${amount(node.total)} · ${count(node.samples, "sample")}`);
  appendPair(list, "Self", `${shareOfAll(node.self)} · ${amount(node.self)}`);
  if (base) {
    appendPair(list, "Base", describeChange(node));
  }
  tooltip.hidden = false;

  const rightmost = graph.getBoundingClientRect().right - tooltip.offsetWidth;
  const fitsBelow = y + 18 + tooltip.offsetHeight < document.documentElement.clientHeight;
  tooltip.style.left = `${Math.max(0, Math.min(x + 12, rightmost))}px`;
  tooltip.style.top = `${Math.max(0, fitsBelow ? y + 18 : y - 18 - tooltip.offsetHeight)}px`;
}

// Throws if the query is a /regex/ with a mistake.
function matcher(query) {
  if (/^\/.+\/$/.test(query)) {
    const pattern = new RegExp(query.slice(1, -1));
    return (name) => pattern.test(name);
  }
  return (name) => query !== "" && name.toLowerCase().includes(query.toLowerCase());
}

function findMatches() {
  const threads = root.children.map((node) => node.func);
  let message = "";
  try {
    const matches = matcher(search.value);
    view.matches = new Set([...functions, ...threads].filter((func) => matches(func.name)));
  } catch (error) {
    view.matches = new Set();
    message = error.message;
  }

  // A match within a match is already counted.
  let weight = 0;
  walk(root, (node) => {
    weight += view.matches.has(node.func) ? node.total : 0;
    return !view.matches.has(node.func);
  });
  if (search.value !== "" && message === "") {
    message = weight > 0 ? `${shareOfAll(weight)} matched` : "No match";
  }
  byId("matched").textContent = message;
  graph.classList.toggle("searching", weight > 0);
  draw();
}

function neighbour(node, step) {
  const row = [...view.nodeOf.values()].filter((other) => other.depth === node.depth);
  row.sort((a, b) => a.start - b.start);
  return row[row.indexOf(node) + step];
}

const MOVES = new Map([
  ["ArrowUp", (node) => node.parent],
  ["ArrowDown", (node) => node.children.find((child) => [...view.nodeOf.values()].includes(child))],
  ["ArrowLeft", (node) => neighbour(node, -1)],
  ["ArrowRight", (node) => neighbour(node, 1)],
]);

function moveFocus(node) {
  const element = select(node);
  graph.classList.add("keyboard");
  graph.focus({ preventScroll: true });
  if (element) {
    element.scrollIntoView({ block: "nearest" });
    const box = element.getBoundingClientRect();
    showTooltip(node, box.left, box.bottom - 12);
  }
}

// Whether the key meant something.
function takeKey({ key, target }) {
  if (key === "Escape") {
    if (search.value === "") {
      zoom(root);
    }
    search.value = "";
    findMatches();
    graph.focus({ preventScroll: true });
  } else if (target === search) {
    return false;
  } else if (key === "/") {
    search.select();
    search.focus();
  } else if (MOVES.has(key)) {
    moveFocus(MOVES.get(key)(view.current) || view.current);
  } else if (key === "Enter" && target === graph) {
    zoom(view.current);
  } else {
    return false;
  }
  return true;
}

document.addEventListener("keydown", (event) => {
  if (!event.ctrlKey && !event.metaKey && !event.altKey && takeKey(event)) {
    event.preventDefault();
  }
});
graph.addEventListener("click", ({ target }) => {
  if (view.nodeOf.has(target)) {
    graph.classList.remove("keyboard");
    zoom(view.nodeOf.get(target));
  }
});
graph.addEventListener("mousemove", ({ target, clientX, clientY }) => {
  tooltip.hidden = true;
  if (view.nodeOf.has(target)) {
    showTooltip(view.nodeOf.get(target), clientX, clientY);
  }
});
for (const type of ["mouseleave", "blur"]) {
  graph.addEventListener(type, () => { tooltip.hidden = true; });
}
search.addEventListener("input", findMatches);
byId("reset").addEventListener("click", () => zoom(root));
byId("runtime").addEventListener("change", ({ target }) => {
  root = buildGraph(target.checked);
  zoom(root);
  findMatches();
});
window.addEventListener("resize", draw);

byId("runtime").checked = profile.showsRuntime;
byId("runtime").parentElement.hidden = !profile.stacks.some((stack) => stack.some(isFolded));
describeProfile();
draw();
