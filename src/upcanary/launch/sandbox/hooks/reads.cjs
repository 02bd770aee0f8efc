// Preloaded into a Node server while the stub learns. Logs how it uses the stub's answers: see __init__.py.
"use strict";
const { openSync, writeSync } = require("fs");
const { parse, stringify } = JSON;
const { isArray } = Array;
const ITEM = "[]";
const MARK = /^[[{]\r\t\r([ \t]+)\n/;
const ASKED_OF_ANYTHING = new Set(["then", "toJSON"]);
const places = new Map(); // of the texts in the answers
const containers = new WeakMap();
let log, lastText;

function note(place, use, ...steps) {
  const line = stringify([place.number, [...place.path, ...steps], use]) + "\n";
  if (place.noted.has(line)) return;
  place.noted.add(line);
  try {
    log = log || openSync(__dirname + "/reads", "a");
    writeSync(log, line);
  } catch {}
}

function noteKey(place, key) {
  if (key === Symbol.iterator || key === "0") note(place, "list");
  else if (typeof key !== "string" || ASKED_OF_ANYTHING.has(key)) return;
  else note(place, key in Array.prototype ? "method" : key in Number.prototype ? "number method" : "", key);
}

function watched(value, place) {
  if (typeof value === "string") places.set(value, place);
  if (typeof value !== "object" || value === null) return value;
  const stepOf = (key) => (isArray(value) ? ITEM : key);
  for (const key of Object.keys(value)) value[key] = watched(value[key], { ...place, path: [...place.path, stepOf(key)] });
  const proxy = new Proxy(value, {
    get(target, key) {
      if (typeof target[key] === "string") lastText = target[key];
      if (Object.prototype.propertyIsEnumerable.call(target, key)) note(place, "", stepOf(key));
      else if (!(key in target) && !(isArray(target) && (typeof key !== "string" || /^\d/.test(key)))) noteKey(place, key);
      return target[key];
    },
  });
  containers.set(proxy, place);
  return proxy;
}

JSON.parse = function (text, reviver) {
  const value = parse(text, reviver);
  const mark = MARK.exec(text);
  if (!mark) return value;
  const number = parseInt(mark[1].replace(/ /g, "0").replace(/\t/g, "1"), 2);
  const place = { number, path: [], noted: new Set() };
  watchTexts();
  note(place, "");
  return watched(value, place);
};

// A field starts as a text. What the code then asks of that text tells what it should have been.
let watchTexts = () => {
  watchTexts = () => {};
  const missing = {
    get(target, key, text) {
      if (typeof text === "string" && !(key in target)) {
        if (places.has(text)) noteKey(places.get(text), key);
        // A start of the last one comes from `items[0]` or `items.slice(0, 5)`.
        else if (text && typeof key === "string" && places.has(lastText) && lastText.startsWith(text))
          note(places.get(lastText), "list");
      }
      return Reflect.get(target, key, text);
    },
  };
  Object.setPrototypeOf(String.prototype, new Proxy(Object.prototype, missing));
  const iterate = String.prototype[Symbol.iterator];
  String.prototype[Symbol.iterator] = function () {
    if (places.has(this)) note(places.get(this), "list");
    return iterate.call(this);
  };
};

Array.isArray = function (value) {
  const place = typeof value === "string" ? places.get(value) : containers.get(value);
  if (place) note(place, "list?");
  return isArray(value);
};
