"use strict";
const playlist = JSON.parse(document.getElementById("playlist").textContent);
const audio = document.querySelector("audio");
const player = document.getElementById("player");
const tip = document.getElementById("tip");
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
  audio.src = clip.start ? `${clip.src}#t=${clip.start}` : clip.src;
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

document.addEventListener("click", ({ target }) => {
  const clip = target.closest("[data-clip]");
  const tab = target.closest(".tabs button");
  if (clip) play(clip);
  if (tab) showTab(tab);
});
document.addEventListener("keydown", ({ key }) => key === "Escape" && stop());
document.addEventListener("scroll", () => (tip.hidden = true));
document.addEventListener("pointermove", ({ target, clientX, clientY }) => {
  const data = target.closest?.("[data-tip]")?.dataset;
  tip.hidden = !data;
  if (!data) return;
  tip.textContent = data.clip ? `${playlist[data.clip].name}\n${data.tip}` : data.tip;
  tip.style.left = "0";
  tip.style.left = `${Math.max(0, Math.min(clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${Math.min(clientY + 16, innerHeight - tip.offsetHeight - 4)}px`;
});

for (const button of document.querySelectorAll('.tabs [aria-pressed="true"]')) showTab(button);
for (const button of document.querySelectorAll(".clip")) {
  button.classList.toggle("silent", !playlist[button.dataset.clip].src);
}
