"use strict";
const $ = (selector) => document.querySelector(selector);
const { header, values, rounds } = JSON.parse($("#setup").textContent);
const audio = $("audio"), players = [...$("#players").children], choices = [...$("#choices").children];
const shelf = `listening-${header.test}`;

let sheet = null; // what is saved: the header, the listener, and the answers so far
let trials = []; // each is the files to play; the last of them is judged
let position = 0, playing = 0, heard = new Set(), unlockedAt = 0;

// The listener's name seeds the order. Rounds stay whole, so that a half-finished test is balanced too.
function orderFor(listener) {
  let state = 2166136261;
  for (const letter of header.test + listener) state = Math.imul(state ^ letter.codePointAt(0), 16777619);
  const random = () => {
    let bits = (state = (state + 0x9e3779b9) | 0);
    bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return (bits ^ (bits >>> 16)) >>> 0;
  };
  const shuffled = (items) => items.map((item) => [random(), item]).sort((a, b) => a[0] - b[0]).map((pair) => pair[1]);
  return shuffled(rounds).flatMap(shuffled);
}

function complain(message) {
  $("#problem").textContent = message;
  $("#problem").hidden = !message;
}

function recall(name) {
  try {
    return JSON.parse(localStorage.getItem(`${shelf}/${name}`));
  } catch {
    return null;
  }
}

function remember(name, value) {
  try {
    localStorage.setItem(`${shelf}/${name}`, JSON.stringify(value));
  } catch {
    complain('This browser does not keep your answers. Press "Save and stop" before you close the page.');
  }
}

function begin(saved) {
  sheet = saved;
  trials = orderFor(sheet.listener);
  remember("current", sheet.listener);
  remember(`of/${sheet.listener}`, sheet);
  show(sheet.answers.length);
}

function show(next) {
  audio.pause();
  position = next;
  const screen = !sheet ? "welcome" : position < trials.length ? "trial" : "end";
  for (const id of ["welcome", "trial", "end"]) $(`#${id}`).hidden = id !== screen;
  $(`#${screen} h1`).focus();
  $("#saved").textContent = "";
  if (screen !== "trial") return;
  const earlier = sheet.answers[position];
  heard = new Set(earlier ? players.keys() : []);
  $("#count").textContent = `Question ${position + 1} of ${trials.length}`;
  $("progress").value = position;
  $("#back").disabled = position === 0;
  choices.forEach((button, index) => button.setAttribute("aria-pressed", earlier?.answer === values[index]));
  refresh();
}

function refresh() {
  const ready = heard.size === players.length;
  for (const button of choices) button.disabled = !ready;
  players.forEach((button, index) => button.classList.toggle("playing", index === playing && !audio.paused));
  $("#status").textContent = ready ? "Choose an answer, or listen again."
    : audio.paused ? "Listen to the end, then answer." : "Playing…";
}

function play(index) {
  playing = index;
  audio.src = `audio/${trials[position][index]}.wav`;
  audio.play().catch(refresh);
}

function answer(index) {
  if (!choices[index] || choices[index].disabled) return;
  const reaction_s = sheet.answers[position]?.reaction_s ?? Math.round(performance.now() - unlockedAt) / 1000;
  sheet.answers[position] = { clip: trials[position].at(-1), answer: values[index], reaction_s };
  sheet.updated = new Date().toISOString();
  remember(`of/${sheet.listener}`, sheet);
  show(position + 1);
  if (position < trials.length) play(0);
}

function save() {
  audio.pause();
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([JSON.stringify(sheet, null, 1)], { type: "application/json" }));
  link.download = `answers-${header.test}-${sheet.session}.json`;
  link.click();
  $("#saved").textContent = `Look for ${link.download} among your downloads.`
    + (position < trials.length ? " You can close this page, and open it again to go on." : "");
  $("#saved").scrollIntoView({ block: "nearest" });
}

audio.onplay = audio.onpause = refresh;
audio.onplaying = () => $("#problem").textContent.startsWith("A clip") && complain("");
audio.onerror = () => complain("A clip could not be played. Unpack the whole folder, so that the audio folder lies beside this page.");
audio.onended = () => {
  if (heard.size < players.length) unlockedAt = performance.now();
  heard.add(playing);
  const unheard = players.findIndex((_, index) => !heard.has(index));
  if (unheard >= 0) play(unheard);
  refresh();
};

players.forEach((button, index) => (button.onclick = () => play(index)));
choices.forEach((button, index) => (button.onclick = () => answer(index)));
$("#back").onclick = $("#last").onclick = () => show(position - 1);
$("#pause").onclick = $("#save").onclick = save;
$("#another").onclick = () => {
  if (!confirm(`Have you saved the answers of ${sheet.listener}? Entering that name again brings them back.`)) return;
  remember("current", (sheet = null));
  $("#welcome").reset();
  show(0);
};

$("#welcome").onsubmit = (event) => {
  event.preventDefault();
  const session = crypto.getRandomValues(new Uint32Array(1))[0].toString(16).padStart(8, "0");
  const listener = $("#name").value.trim() || session;
  begin(recall(`of/${listener}`) ?? { ...header, listener, session, trials: rounds.flat().length, updated: "", answers: [] });
};

$("#resume").onchange = async ({ target }) => {
  const saved = await target.files[0].text().then(JSON.parse).catch(() => null);
  const order = saved?.test === header.test && Array.isArray(saved.answers) && orderFor(saved.listener);
  if (!order || saved.answers.some((each, index) => each?.clip !== order[index]?.at(-1))) {
    return complain("That file was not saved from this test.");
  }
  complain("");
  const here = recall(`of/${saved.listener}`);
  begin(here?.answers.length > saved.answers.length ? here : saved);
};

document.onkeydown = (event) => {
  if ($("#trial").hidden || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const digit = /^([1-9])$/.exec(event.key) ?? /^Digit([1-9])$/.exec(event.code);
  if (event.key === " " && !event.target.matches("button")) play(0);
  else if (event.key === "Backspace") $("#back").click();
  else if (digit) answer(digit[1] - 1);
  else return;
  event.preventDefault();
};

// A second tab must not put its older answers over the newer ones.
onstorage = ({ key }) => {
  if (!sheet || key !== `${shelf}/of/${sheet.listener}`) return;
  sheet = recall(`of/${sheet.listener}`) ?? sheet;
  show(sheet.answers.length);
};

const current = recall("current"), unfinished = current !== null && recall(`of/${current}`);
if (unfinished) begin(unfinished);
