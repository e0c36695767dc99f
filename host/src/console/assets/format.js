// Numbers, times and names, for people.

/** @import { Ref } from "./types.js" */

const whole = new Intl.NumberFormat("en");
const rough = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const timeOfDay = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });
const day = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });

/** @param {number} number */
export function count(number) {
  return whole.format(number);
}

/** @param {number} number @param {string} noun */
export function counted(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {number} number */
export function bytes(number) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, number)) / 10));
  return `${rough.format(number / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} number */
export function seconds(number) {
  if (number < 1) return `${(number * 1000).toFixed(number > 0 && number < 0.01 ? 1 : 0)} ms`;
  if (number < 120) return `${rough.format(number)} s`;
  return number < 7200 ? `${rough.format(number / 60)} min` : `${rough.format(number / 3600)} h`;
}

/** @param {number} share */
export function percent(share) {
  return share > 0 && share < 0.01 ? "<1%" : `${Math.floor(share * 100)}%`;
}

/** With the date, unless it is today. @param {string | Date} time */
export function clock(time) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  return isToday ? timeOfDay.format(date) : `${day.format(date)}, ${timeOfDay.format(date)}`;
}

/** @param {Ref} object */
export function fullName({ namespace, name }) {
  return namespace ? `${namespace}/${name}` : name;
}

/** @param {Ref} object */
export function named(object) {
  return `${object.kind} ${fullName(object)}`;
}

/** The host's texts are parts of sentences. @param {string} text */
export function capital(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
