// What every page builds with. Strings become text nodes, never markup.

const main = document.querySelector("main");

// el("p.note", {title: "x"}, "text", child). An attribute that is false or undefined is left out.
function el(name, attributes, ...children) {
  const [tag, ...classes] = name.split(".");
  const isSVG = ["svg", "path"].includes(tag);
  const element = isSVG ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (value === false || value === undefined) continue;
    if (key === "style") Object.assign(element.style, value);
    else if (key.startsWith("on")) element[key] = value;
    else element.setAttribute(key, value);
  }
  return fill(element, ...children);
}

function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter(Boolean));
  return element;
}

const grouped = (n) => n.toLocaleString("en");
const count = (n, thing) => `${grouped(n)} ${thing}${n === 1 ? "" : "s"}`;
const blank = (text) => el("p.blank", { role: "status" }, text);
const failure = (text) => el("pre.failure", { role: "alert" }, text);
const button = (label, onclick, attributes) => el("button", { type: "button", onclick, ...attributes }, label);

// redraw replaces what an element holds, and leaves the keyboard on the control with the same data-key.
function redraw(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  fill(element, ...children);
  if (key) [...element.querySelectorAll("[data-key]")].find((control) => control.dataset.key === key)?.focus();
}

// switcher is a row of buttons, of which one is pressed. Each option is [value, label].
function switcher(label, options, chosen, choose) {
  return el("div.switcher", { role: "group", "aria-label": label },
    options.map(([value, text]) => button(text, () => choose(value), { "aria-pressed": String(value === chosen), "data-key": label + value })));
}

function chooser(label, options, chosen, choose) {
  return el("label", {}, label,
    el("select", { "data-key": label, onchange: (event) => choose(options[event.target.selectedIndex][0]) },
      options.map(([value, text]) => el("option", { selected: value === chosen }, text))));
}
