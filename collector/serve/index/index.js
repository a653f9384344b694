// A chart is a link to the flame graph of its whole time. Dragging across it narrows that time.
"use strict";

const LEAST_DRAG = 3; // pixels
const tip = document.querySelector("output");

function watch(chart) {
  const query = new URL(chart.href).searchParams;
  const [since, until] = ["since", "until"].map((name) => Date.parse(query.get(name)));
  const band = chart.querySelector("rect");
  let anchor = null;
  let hasDragged = false;

  function shareAt(x) {
    const box = chart.getBoundingClientRect();
    return Math.min(Math.max((x - box.left) / box.width, 0), 1);
  }

  const sharesAt = (x) => [shareAt(anchor === null ? x : anchor), shareAt(x)].sort((a, b) => a - b);
  const timeAt = (share) => new Date(since + share * (until - since));

  function clear() {
    anchor = null;
    tip.hidden = true;
    band.setAttribute("width", 0);
  }

  chart.addEventListener("pointerdown", (event) => {
    hasDragged = false;
    if (event.button === 0) {
      anchor = event.clientX;
      chart.setPointerCapture(event.pointerId);
    }
  });
  chart.addEventListener("pointermove", (event) => {
    const [from, to] = sharesAt(event.clientX);
    band.setAttribute("x", `${100 * from}%`);
    band.setAttribute("width", `${100 * (to - from)}%`);
    const format = { dateStyle: "short", timeStyle: "long" };
    tip.textContent = [...new Set([from, to])].map((share) => timeAt(share).toLocaleString([], format)).join(" to ");
    tip.hidden = false;
    tip.style.left = `${Math.max(Math.min(event.clientX, innerWidth - tip.offsetWidth - 20), 0)}px`;
    tip.style.top = `${chart.getBoundingClientRect().top - tip.offsetHeight - 2}px`;
  });
  chart.addEventListener("pointerup", (event) => {
    const [from, to] = sharesAt(event.clientX).map(timeAt);
    hasDragged = anchor !== null && Math.abs(event.clientX - anchor) >= LEAST_DRAG && from < to;
    clear();
    if (hasDragged) {
      query.set("since", from.toISOString());
      query.set("until", to.toISOString());
      location.assign(`${chart.getAttribute("href").split("?")[0]}?${query}`);
    }
  });
  chart.addEventListener("click", (event) => {
    if (hasDragged && event.detail > 0) {
      event.preventDefault();
    }
  });
  chart.addEventListener("pointerleave", clear);
  chart.addEventListener("pointercancel", clear);
}

document.querySelectorAll(".chart").forEach(watch);
