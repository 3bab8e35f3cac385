// Draws the figures, and keeps those that show one expiry on the page's choice of it. Uses tables.js.
"use strict";

const CONFIG = {
  responsive: true,
  scrollZoom: false,
  showTips: false,
  displaylogo: false,
  showSendToCloud: false,
  doubleClick: "reset",
};
// Named one by one, so that no release of Plotly can add a button that leaves the page.
const FLAT_TOOLS = [["zoom2d", "pan2d", "resetScale2d", "toImage"]];
const SOLID_TOOLS = [["zoom3d", "tableRotation", "resetCameraLastSave3d", "toImage"]];
const WIDE_SCENE = 1.55; // the width over the height below which the camera must step back
const NARROW = 600; // pixels

const expiryMenu = document.getElementById("expiry");
const strikeMenu = document.getElementById("strikes");

function isWithin(value, range) {
  return value >= Math.min(...range) && value <= Math.max(...range);
}

// The quotes that were missed or set aside.
function isMarked(trace) {
  return trace.meta === "marked";
}

class Chart {
  constructor(holder) {
    this.holder = holder;
    this.plot = holder.querySelector("div");
    this.figure = JSON.parse(holder.querySelector("script").textContent);
    this.plot.style.height = `${this.figure.layout.height ?? 450}px`;
    this.plot.style.minWidth = `${this.figure.layout.meta?.least_width ?? 0}px`;
    if (this.figure.data.some(isMarked)) this.note = holder.appendChild(element("figcaption"));
    // A 3-D scene swallows the wheel even when it does not zoom.
    holder.addEventListener("wheel", (event) => event.stopPropagation(), { capture: true, passive: true });
  }

  get isSolid() {
    return "scene" in this.figure.layout;
  }

  get view() {
    return this.figure.views?.[expiryMenu.selectedIndex];
  }

  layout() {
    const layout = structuredClone(this.figure.layout);
    const ranges = this.view && (strikeMenu.value === "all" ? this.view.whole : this.view.near);
    for (const [axis, range] of Object.entries(ranges ?? {})) layout[axis].range = [...range];
    if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false; // a finger scrolls, until a tool is picked
    if (this.plot.clientWidth < NARROW) layout.font = { size: 11 };
    if (this.isSolid) {
      layout.height = Math.min(layout.height, this.plot.clientWidth);
      this.plot.style.height = `${layout.height}px`;
      const back = Math.max(1, (WIDE_SCENE * layout.height) / this.plot.clientWidth);
      for (const axis of "xyz") layout.scene.camera.eye[axis] *= back;
    }
    return layout;
  }

  // Drawn anew each time, so that no zoom outlives its expiry and a reset returns to this one's ranges.
  async draw(quote) {
    const data = this.figure.data.map((trace, at) => structuredClone({ ...trace, ...this.view?.traces[at] }));
    const layout = this.layout();
    this.plot.data?.forEach((trace, at) => (data[at].visible = trace.visible ?? true)); // as the legend left them
    if (quote) layout.annotations = [pointerTo(quote)];
    const modeBarButtons = this.isSolid ? SOLID_TOOLS : FLAT_TOOLS;
    await Plotly.newPlot(this.plot, data, layout, { ...CONFIG, modeBarButtons });
    this.width = this.plot.clientWidth;
    this.plot.on("plotly_click", ({ points: [point] }) => point.data.meta === "leads" && leadTo(point.customdata));
    // Hiding a method that misses by far makes room for the others.
    if (this.view && layout.yaxis2 && !this.note) {
      this.plot.on("plotly_restyle", () => Plotly.relayout(this.plot, "yaxis2.autorange", true));
    }
    if (!this.note) return;
    this.plot.on("plotly_relayout", () => this.countHidden());
    this.countHidden();
  }

  countHidden() {
    const { xaxis, yaxis } = this.plot.layout;
    const isSeen = (trace, at) => {
      const isAtFoot = trace.yaxis !== undefined;
      return isWithin(trace.x[at], xaxis.range) && (isAtFoot || isWithin(trace.y[at], yaxis.range));
    };
    const hidden = this.plot.data.filter(isMarked).flatMap((trace) => trace.x.filter((_, at) => !isSeen(trace, at)));
    this.note.replaceChildren();
    if (!hidden.length) return;
    const showAll = element("button", { className: "link", textContent: "Show all strikes" });
    showAll.onclick = () => choose(expiryMenu.selectedIndex, "all");
    this.note.append(`Missed or set aside, and outside this view: ${hidden.length}. `, showAll);
  }
}

// A quote with no vol is marked along the foot of the smile.
function pointerTo({ strike, vol }) {
  const height = vol === null ? { y: 0.04, yref: "y domain" } : { y: vol };
  return { x: strike, ...height, text: String(strike), ax: 0, ay: -36, standoff: 7, arrowhead: 2, bgcolor: "#fdf3df" };
}

const charts = [...document.querySelectorAll("figure")].map((holder) => new Chart(holder));
const following = charts.filter((chart) => chart.figure.views);

async function choose(expiry, strikes = strikeMenu.value, quote = null) {
  expiryMenu.selectedIndex = Math.min(Math.max(expiry, 0), expiryMenu.length - 1);
  strikeMenu.value = strikes;
  announce();
  await Promise.all(following.map((chart, at) => chart.draw(at === 0 && quote)));
}

function announce() {
  document.getElementById("earlier").disabled = expiryMenu.selectedIndex === 0;
  document.getElementById("later").disabled = expiryMenu.selectedIndex === expiryMenu.length - 1;
  document.dispatchEvent(new CustomEvent("chosen", { detail: expiryMenu.selectedIndex }));
}

function showOnSmile([expiry, strike, vol]) {
  const [smile] = following;
  if (strike === undefined) {
    choose(expiry);
  } else {
    const { xaxis, yaxis } = smile.figure.views[expiry].near;
    const isNear = isWithin(strike, xaxis) && (vol === null || isWithin(vol, yaxis));
    choose(expiry, isNear ? "near" : "all", { strike, vol });
  }
  smile.holder.scrollIntoView();
}

if (expiryMenu) {
  expiryMenu.onchange = strikeMenu.onchange = () => choose(expiryMenu.selectedIndex);
  document.getElementById("earlier").onclick = () => choose(expiryMenu.selectedIndex - 1);
  document.getElementById("later").onclick = () => choose(expiryMenu.selectedIndex + 1);
  // After the click is over, since Plotly is still handling one that came from a figure.
  document.addEventListener("lead", (event) => setTimeout(showOnSmile, 0, event.detail));
  announce();
}

// Plotly follows the window only after a pause, during which a narrow one would cut off each figure's right side.
addEventListener("resize", () => {
  for (const { plot, width, isSolid } of charts) {
    if (width && !isSolid && plot.clientWidth < NARROW) Plotly.relayout(plot, { autosize: true });
  }
});

// Plotly resizes a figure, but leaves its camera where it was.
let resizing;
addEventListener("resize", () => {
  clearTimeout(resizing);
  const isStale = (chart) => chart.isSolid && chart.width !== chart.plot.clientWidth;
  resizing = setTimeout(() => charts.filter(isStale).forEach((chart) => chart.draw()), 200);
});

// One at a time, so that the verdict shows at once, and the slow 3-D scenes last.
(async () => {
  for (const chart of [...charts].sort((one, other) => one.isSolid - other.isSolid)) {
    await new Promise((resume) => setTimeout(resume));
    await chart.draw();
  }
  document.body.dataset.drawn = "true";
})();
