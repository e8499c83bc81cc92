"use strict";
// The page is complete without this. It adds tabs, the player, local times and the theme switch.

function setUpTheme() {
  const root = document.documentElement;
  const button = document.getElementById("theme");
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  button.hidden = false;
  button.onclick = () => {
    const isDark = root.style.colorScheme ? root.style.colorScheme === "dark" : prefersDark.matches;
    root.style.colorScheme = isDark ? "light" : "dark";
  };
}

function setUpTabs(viewer) {
  const views = [...viewer.querySelectorAll(".view")];
  const bar = Object.assign(document.createElement("div"), { className: "tabs" });
  const show = (chosen) =>
    views.forEach((view, index) => {
      view.hidden = view !== chosen;
      bar.children[index].ariaPressed = String(view === chosen);
    });
  for (const view of views) {
    const tab = bar.appendChild(document.createElement("button"));
    tab.textContent = view.dataset.label;
    tab.onclick = () => {
      show(view);
      view.querySelector(".controls button:not(.playing)")?.click();
    };
  }
  viewer.prepend(bar);
  show(views[0]);
}

function setUpPlayer(player) {
  const frames = [...player.querySelectorAll("data")];
  const [image, button, slider, clock] = player.querySelectorAll("img, button, input, output");
  const seconds = (index) => Number(frames[index].value);
  const last = frames.length - 1;
  let timer = null;
  const show = (index) => {
    slider.value = index;
    image.src = frames[index].dataset.source;
    clock.value = `${seconds(index).toFixed(1)} / ${seconds(last).toFixed(1)} s`;
  };
  const setTimer = (next) => {
    clearTimeout(timer);
    timer = next;
    button.textContent = next ? "Pause" : "Play";
    button.classList.toggle("playing", Boolean(next));
  };
  const play = (index) => {
    show(index);
    if (index === last || player.hidden) return setTimer(null);
    new Image().src = frames[index + 1].dataset.source;
    // Each frame stays long enough to be seen, and a long wait is cut short.
    const wait = Math.min(Math.max(seconds(index + 1) - seconds(index), 0.2), 2);
    setTimer(setTimeout(play, wait * 1000, index + 1));
  };
  button.onclick = () => (timer ? setTimer(null) : play(slider.valueAsNumber % (last || 1)));
  slider.oninput = () => {
    setTimer(null);
    show(slider.valueAsNumber);
  };
  player.querySelector(".controls").hidden = false;
  show(0);
}

function openTarget() {
  document.querySelector("details:target")?.setAttribute("open", "");
}

setUpTheme();
document.querySelectorAll(".player").forEach(setUpPlayer);
document.querySelectorAll(".viewer").forEach(setUpTabs);
for (const time of document.querySelectorAll("time")) {
  const moment = new Date(time.dateTime);
  if (Number.isNaN(moment.getTime())) continue;
  time.title = time.textContent;
  time.textContent = moment.toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}
for (const log of document.querySelectorAll(".log")) {
  log.ontoggle = () => log.querySelector("pre")?.scrollTo(0, 1e9);
}
addEventListener("hashchange", openTarget);
openTarget();
