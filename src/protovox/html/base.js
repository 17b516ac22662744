"use strict";
const playlist = JSON.parse(document.getElementById("playlist").textContent);
const audio = document.querySelector("audio");
const player = document.getElementById("player");
let playing = null; // the element that was clicked
let watch, fade;

function announce(text, seconds) {
  player.textContent = text;
  player.hidden = false;
  clearTimeout(fade);
  if (seconds) fade = setTimeout(() => (player.hidden = true), seconds * 1000);
}

function stop() {
  clearInterval(watch);
  audio.pause();
  playing?.classList.remove("playing");
  playing = null;
  player.hidden = true;
}

function refuse(clip, why) {
  stop();
  announce(`Cannot play ${clip.name}\n${why}`, 15);
}

function play(element) {
  const again = element === playing;
  stop();
  if (again) return;
  const clip = playlist[element.dataset.clip];
  if (!clip.src) return refuse(clip, clip.why);
  playing = element;
  element.classList.add("playing");
  announce(`Playing ${clip.name}`);
  audio.onended = stop;
  audio.onerror = () => refuse(clip,
    "The audio or this page has moved, or this browser lacks the format. " +
    "A report made with --embed-audio plays anywhere.");
  const start = (clip.start ?? 0) + Number(element.dataset.from ?? 0);
  audio.src = start ? `${clip.src}#t=${start}` : clip.src;
  // A browser reports its position four times a second, which is too seldom to end a short segment.
  if (clip.end) watch = setInterval(() => audio.currentTime >= clip.end && stop(), 4);
  audio.play().catch(() => {}); // either `onerror` explains it, or another click came first
}

function showTab(button) {
  const group = button.closest("[data-tabs]");
  for (const other of button.parentNode.children) other.setAttribute("aria-pressed", other === button);
  for (const panel of group.querySelectorAll("[data-tab]")) {
    panel.toggleAttribute("hidden", !panel.dataset.tab.split(" ").includes(button.value));
  }
}

// Opens the folded sections that hold the target of a link.
function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  for (let part = target; part; part = part.parentElement) if (part.matches("details")) part.open = true;
  target?.scrollIntoView();
}

document.addEventListener("click", event => {
  const clip = pointedAt(event)?.closest("[data-clip]");
  const tab = event.target.closest(".tabs button");
  const link = event.target.closest('a[href^="#"]');
  if (clip) play(clip);
  if (tab) showTab(tab);
  if (link) reveal(link.hash);
});
document.addEventListener("keydown", event => {
  if (event.key === "Escape") stop();
  if (["Enter", " "].includes(event.key) && event.target.matches("[data-clip]:not(button)")) {
    event.preventDefault();
    play(event.target);
  }
});

let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  for (const section of folded) section.open = true;
});
addEventListener("afterprint", () => folded.forEach(section => (section.open = false)));
addEventListener("hashchange", () => reveal(location.hash));

for (const button of document.querySelectorAll('.tabs [aria-pressed="true"]')) showTab(button);
for (const button of document.querySelectorAll(".clip")) {
  button.classList.toggle("silent", !playlist[button.dataset.clip].src);
}
for (const table of document.querySelectorAll(".stack")) {
  const words = cell => [...cell.childNodes].map(node => node.textContent).join(" ");
  const headings = [...table.tHead.rows[0].cells].map(words);
  for (const cell of table.querySelectorAll("tbody td:not(:first-child)")) cell.dataset.heading = headings[cell.cellIndex];
}
reveal(location.hash);
