// Tips that a mouse, a finger and the keyboard can all reach, and maps that zoom.
const tip = document.getElementById("tip");
const CHARTS = ".matrix, .lines, .map"; // each is one stop of the Tab key, and the arrow keys move within it
const REACH = 24; // pixels from the pointer within which a chart's nearest point is meant
const MOST_ZOOM = 40;
let named = null; // the element whose tip is shown
let dragged = 0; // pixels that the map has been moved since the pointer went down

function centre(element) {
  const box = element.getBoundingClientRect();
  return { element, x: box.x + box.width / 2, y: box.y + box.height / 2 };
}

function pointsOf(chart) {
  return [...chart.querySelectorAll("[data-tip]")].filter(each => !each.closest("[hidden]")).map(centre);
}

function least(items, cost) {
  return items.reduce((best, item) => (best && cost(best) < cost(item) ? best : item), null);
}

// Points overlap, so the one that is meant is the nearest, not the one that is drawn on top.
function pointedAt({ target, clientX, clientY }) {
  const chart = target.closest?.("svg.lines, svg.map");
  if (!chart || !(clientX || clientY)) return target.closest?.("[data-tip], [data-clip]");
  if (dragged > 4) return null;
  const distance = point => Math.hypot(point.x - clientX, point.y - clientY);
  const nearest = least(pointsOf(chart), distance);
  return nearest && distance(nearest) <= REACH ? nearest.element : null;
}

function showTip(element) {
  named?.classList.remove("named");
  named = element?.dataset.tip ? element : null;
  tip.hidden = !named;
  if (!named) return;
  named.classList.add("named");
  const { clip, tip: text } = named.dataset;
  tip.textContent = clip ? `${playlist[clip].name}\n${text}` : text;
  const box = named.getBoundingClientRect();
  const below = box.bottom + 10 + tip.offsetHeight < innerHeight;
  tip.style.left = `${Math.max(4, Math.min(box.left, innerWidth - tip.offsetWidth - 16))}px`;
  tip.style.top = `${below ? box.bottom + 8 : box.top - tip.offsetHeight - 8}px`;
}

// Left and Right pass through every point in turn. Up and Down go to the nearest one that way.
function neighbour(chart, current, key) {
  const points = pointsOf(chart);
  if (chart.matches("svg")) points.sort((a, b) => a.x - b.x);
  const index = points.findIndex(point => point.element === current);
  if (index < 0) return points[0];
  if (key === "ArrowLeft" || key === "ArrowRight") return points[index + (key === "ArrowLeft" ? -1 : 1)];
  const { x, y } = points[index];
  const beyond = points.filter(point => (point.y - y) * (key === "ArrowUp" ? -1 : 1) > 1);
  return least(beyond, point => Math.hypot(2 * (point.x - x), point.y - y));
}

function makeZoomable(map) {
  const { width, height } = map.viewBox.baseVal;
  const view = { x: 0, y: 0, zoom: 1 };
  const fingers = new Map();

  function draw() {
    view.x = Math.max(0, Math.min(view.x, width - width / view.zoom));
    view.y = Math.max(0, Math.min(view.y, height - height / view.zoom));
    map.setAttribute("viewBox", `${view.x} ${view.y} ${width / view.zoom} ${height / view.zoom}`);
    map.style.setProperty("--zoom", view.zoom);
    map.classList.toggle("zoomed", view.zoom > 1);
    showTip(null);
  }
  function pan(right, down) {
    const scale = width / view.zoom / map.clientWidth;
    view.x -= right * scale;
    view.y -= down * scale;
    draw();
  }
  function zoom(factor, around = centre(map)) {
    const box = map.getBoundingClientRect();
    const next = Math.max(1, Math.min(MOST_ZOOM, view.zoom * factor));
    const shrink = 1 / view.zoom - 1 / next;
    view.x += ((around.x - box.x) / box.width) * width * shrink;
    view.y += ((around.y - box.y) / box.height) * height * shrink;
    view.zoom = next;
    draw();
  }

  for (const button of map.parentNode.querySelectorAll(".zoom button")) {
    button.onclick = () => zoom(Number(button.value));
  }
  map.addEventListener("wheel", event => {
    if (!event.ctrlKey && !event.metaKey && view.zoom === 1) return; // the page scrolls past an unzoomed map
    event.preventDefault();
    zoom(Math.exp(-event.deltaY / 200), event);
  });
  map.addEventListener("keydown", ({ key, target, ctrlKey, metaKey }) => {
    const factor = { "+": 2, "=": 2, "-": 0.5, 0: 0 }[key];
    if (factor === undefined || ctrlKey || metaKey) return;
    zoom(factor, centre(target));
    showTip(target);
  });
  map.addEventListener("focusin", ({ target }) => {
    const point = centre(target), box = map.getBoundingClientRect(), middle = centre(map);
    const inView = point.x > box.left && point.x < box.right && point.y > box.top && point.y < box.bottom;
    if (!inView) pan(middle.x - point.x, middle.y - point.y);
  });
  map.addEventListener("pointerdown", ({ pointerId, x, y }) => fingers.set(pointerId, { x, y }));
  map.addEventListener("pointermove", ({ pointerId, x, y }) => {
    const before = fingers.get(pointerId);
    if (!before) return void (dragged = 0);
    fingers.set(pointerId, { x, y });
    dragged += Math.hypot(x - before.x, y - before.y);
    const other = [...fingers].find(([id]) => id !== pointerId)?.[1];
    const gap = finger => Math.hypot(finger.x - other.x, finger.y - other.y) || 1;
    if (other) zoom(gap({ x, y }) / gap(before), other);
    else pan(x - before.x, y - before.y);
  });
  for (const type of ["pointerup", "pointercancel", "pointerleave"]) {
    map.addEventListener(type, ({ pointerId }) => fingers.delete(pointerId));
  }
}

document.addEventListener("pointerdown", () => (dragged = 0));
document.addEventListener("pointermove", event => event.pointerType !== "touch" && showTip(pointedAt(event)));
document.addEventListener("click", event => showTip(pointedAt(event)));
document.addEventListener("focusin", ({ target }) => showTip(target));
document.addEventListener("scroll", () => showTip(named === document.activeElement ? named : null));
document.addEventListener("keydown", event => {
  const chart = event.target.closest(CHARTS);
  if (event.key === "Escape") showTip(null);
  if (!chart || !event.key.startsWith("Arrow")) return;
  event.preventDefault();
  const next = neighbour(chart, event.target, event.key)?.element;
  next?.setAttribute("tabindex", -1);
  next?.focus();
});

for (const element of document.querySelectorAll(`${CHARTS}, [data-tip], img[data-clip]`)) {
  if (!element.parentElement.closest(CHARTS)) element.tabIndex = 0;
}
document.querySelectorAll(".map").forEach(makeZoomable);
