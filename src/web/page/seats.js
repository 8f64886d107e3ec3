// Moving the simulated people, by pointer or arrow keys.

/** @import { Seat } from "./api.js" */
import { send } from "./api.js";
import { find, style } from "./dom.js";

/** From the array to the edge of the picture. */
const REACH_M = 1.75;
const [NEAREST_M, FARTHEST_M] = [0.5, 1.4];
/** A pointer that has moved less than this is clicking. */
const CLICK_PX = 6;
const STEP_M = 0.2;
/** @type {Record<string, [number, number] | undefined>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

/** @param {Seat} seat */
function toPoint({ azimuth_deg, distance_m }) {
  const angle = (azimuth_deg * Math.PI) / 180;
  return [distance_m * Math.cos(angle), distance_m * Math.sin(angle)];
}

/**
 * @param {number} x
 * @param {number} y
 * @returns {Seat}
 */
const toSeat = (x, y) => ({
  azimuth_deg: (Math.atan2(y, x) * 180) / Math.PI,
  distance_m: Math.min(FARTHEST_M, Math.max(NEAREST_M, Math.hypot(x, y))),
});

/**
 * @param {HTMLElement} element
 * @param {Seat} seat
 */
export function place(element, seat) {
  const [x, y] = toPoint(seat);
  style(element, { x: x / REACH_M, y: y / REACH_M });
}

/**
 * Lets a figure be moved. The voice changes seats when it is let go.
 * @param {HTMLElement} figure
 * @param {number} voice
 * @param {() => Seat | undefined} seatNow Undefined for a real person.
 */
export function makeMovable(figure, voice, seatNow) {
  const person = find(".person", figure);
  const move = (/** @type {Seat} */ seat) => send({ command: "move", voice, ...seat });

  person.onkeydown = (event) => {
    const [arrow, seat] = [ARROWS[event.key], seatNow()];
    if (!arrow || !seat) return;
    event.preventDefault();
    const [x, y] = toPoint(seat);
    move(toSeat(x + STEP_M * arrow[0], y + STEP_M * arrow[1]));
  };

  person.onpointerdown = (down) => {
    if (!seatNow()) return;
    /** @type {Seat | undefined} */
    let seat;
    person.setPointerCapture(down.pointerId);
    person.onpointermove = ({ clientX, clientY }) => {
      if (!seat && Math.hypot(clientX - down.clientX, clientY - down.clientY) < CLICK_PX) return;
      const { left, top, width } = find("#room").getBoundingClientRect();
      const metres = (/** @type {number} */ px) => REACH_M * ((2 * px) / width - 1);
      seat = toSeat(metres(clientX - left), -metres(clientY - top));
      figure.classList.add("held");
      place(figure, seat);
    };
    person.onlostpointercapture = () => {
      person.onpointermove = null;
      if (!seat) return;
      move(seat);
      // Held until the click that ends a drag has passed, and the server has heard.
      setTimeout(() => figure.classList.remove("held"), 300);
    };
  };
}
