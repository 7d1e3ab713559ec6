// DOM helpers. Strings only ever become text nodes, so a name or a note is never parsed as markup.

export const getElement = (id) => document.getElementById(id);

export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter(Boolean));
  return element;
}

/** Replace the children of `element`, and hide it if there are none. */
export function setChildren(element, ...children) {
  element.replaceChildren(...children.flat().filter(Boolean));
  element.hidden = !element.hasChildNodes();
}

/** Assigning an unchanged value would move the caret, or reset a date that is half typed. */
export function setValue(input, value) {
  if (input.value !== value) input.value = value;
}

export const createText = ({ lead, text }) => [lead && createElement("strong", {}, lead, " "), text];

export const createFacts = (facts) =>
  facts.map(({ label, value }) => createElement("div", {}, createElement("dt", {}, label), createElement("dd", {}, value)));

export const createPicture = ({ svg, alt }) =>
  createElement("img", { src: `data:image/svg+xml,${encodeURIComponent(svg)}`, alt });

export const formatNumber = (value) => value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 1 : 0 });
