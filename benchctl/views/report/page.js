// This script draws each figure in its place, in the colours of the current theme.
"use strict";

const root = document.documentElement;
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const config = {
  responsive: true,
  displaylogo: false,
  typesetMath: false,
  modeBarButtons: [["toImage", "zoom2d", "pan2d", "autoScale2d", "resetScale2d"]],
};
// Further figures wait until they come near the screen, so that a large page opens quickly.
const DRAWN_AT_ONCE = 30;
const sharedText = JSON.parse(document.getElementById("shared").textContent);
let latestDrawing = 0;
let watcher;

function themedLayout(layout, colour) {
  const axis = { gridcolor: colour("--grid"), zeroline: false, automargin: true };
  return {
    paper_bgcolor: colour("--page"),
    plot_bgcolor: colour("--page"),
    font: { color: colour("--text"), family: "system-ui, sans-serif", size: 12 },
    hoverlabel: { bgcolor: colour("--panel"), font: { color: colour("--text") } },
    hovermode: "closest",
    modebar: { orientation: "v", bgcolor: "transparent", color: colour("--muted") },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    ...layout,
    margin: { l: 64, r: 32, t: 12, b: 44, ...layout.margin },
    xaxis: { ...axis, ...layout.xaxis },
    yaxis: { ...axis, ...layout.yaxis },
  };
}

async function draw(theme) {
  const drawing = ++latestDrawing;
  root.dataset.theme = theme;
  delete root.dataset.drawn;
  const style = getComputedStyle(root);
  const colour = (name) => (Array.isArray(name) ? name.map(colour) : style.getPropertyValue(name).trim());
  const figures = JSON.parse(document.getElementById("figures").textContent, (key, value) =>
    key.endsWith("color") ? colour(value) : key === "text" && value.shared ? sharedText : value,
  );
  const places = [...document.querySelectorAll(".plot")];
  const drawIn = (place) => {
    const figure = figures[places.indexOf(place)];
    watcher.unobserve(place);
    return Plotly.react(place, figure.data, themedLayout(figure.layout, colour), config);
  };
  watcher?.disconnect();
  watcher = new IntersectionObserver(
    (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => drawIn(entry.target)),
    { rootMargin: "400px" },
  );
  places.slice(DRAWN_AT_ONCE).forEach((place) => watcher.observe(place));
  for (const place of places.slice(0, DRAWN_AT_ONCE)) {
    await drawIn(place);
    await new Promise((resume) => setTimeout(resume)); // The pause keeps the page responsive.
    if (drawing !== latestDrawing) return;
  }
  root.dataset.drawn = theme;
}

const followSystem = () => draw(prefersDark.matches ? "dark" : "light");
prefersDark.addEventListener("change", followSystem);
document.getElementById("theme").addEventListener("click", () => {
  draw(root.dataset.theme === "dark" ? "light" : "dark");
});
followSystem();
