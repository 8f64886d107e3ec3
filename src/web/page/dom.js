// Small aids for the document. Text only ever goes in as text.

/**
 * @template {Element} [T=HTMLElement]
 * @param {string} selector
 * @param {ParentNode} within
 * @returns {T}
 */
export function find(selector, within = document) {
  const element = within.querySelector(selector);
  if (!element) throw new Error(`the page has no ${selector}`);
  return /** @type {T} */ (element);
}

/**
 * Leaves text that is right alone, so that screen readers do not repeat it.
 * @param {Element} element
 * @param {string} text
 */
export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * @param {Element} button
 * @param {boolean} on
 */
export function press(button, on) {
  button.setAttribute("aria-pressed", String(on));
}

/**
 * Sets custom properties, which the style sheet turns into places, sizes and colours.
 * @param {HTMLElement} element
 * @param {Record<string, string | number>} values
 */
export function style(element, values) {
  for (const [name, value] of Object.entries(values)) element.style.setProperty(`--${name}`, String(value));
}

/**
 * Gives `parent` exactly `count` copies of a template. Those that stay keep their state and focus.
 * @param {Element} parent
 * @param {string} template Its selector.
 * @param {number} count
 * @param {(element: HTMLElement, index: number) => void} [prepare] Called on each new copy.
 */
export function repeat(parent, template, count, prepare) {
  while (parent.children.length > count) parent.lastElementChild?.remove();
  while (parent.children.length < count) {
    const { content } = /** @type {HTMLTemplateElement} */ (find(template));
    const element = find("*", document.importNode(content, true));
    prepare?.(element, parent.children.length);
    parent.append(element);
  }
  return /** @type {HTMLElement[]} */ ([...parent.children]);
}

/** @param {number} value */
export const unit = (value) => Math.min(1, Math.max(0, value));
