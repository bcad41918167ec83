// A view, and how it is written after the # of the page's address so that it can be shared.
"use strict";

/**
 * @typedef {object} View
 * @property {[number, number] | null} zoom A stack that passes through the call, and its depth.
 * @property {string} search
 * @property {string} thread Its name, or "" for all.
 * @property {[number, number] | null} range The first and last interval.
 * @property {boolean} inverted
 * @property {string} colours "" for the first choice.
 * @property {string} widths Likewise.
 */

/**
 * @param {string | null} text
 * @returns {[number, number] | null}
 */
function parsePair(text) {
	const found = /^(\d+)-(\d+)$/.exec(text || "");
	return found && [Number(found[1]), Number(found[2])];
}

/**
 * @param {Data} data
 * @returns {View} Without what does not fit the data.
 */
function readAddress(data) {
	const fields = new URLSearchParams(location.hash.slice(1));
	const range = parsePair(fields.get("range"));
	const thread = fields.get("thread") || "";
	return {
		zoom: parsePair(fields.get("zoom")),
		search: fields.get("search") || "",
		thread: data.threads.includes(thread) ? thread : "",
		range: range && range[0] <= range[1] && range[1] < data.intervals.length ? range : null,
		inverted: fields.has("inverted"),
		colours: fields.get("colours") || "",
		widths: fields.get("widths") || "",
	};
}

/**
 * @param {View} view
 * @param {boolean} isNewStep Back returns to the view before it.
 */
function writeAddress(view, isNewStep) {
	const fields = Object.entries(view).filter(([, value]) => value)
		.map(([name, value]) => [name, Array.isArray(value) ? value.join("-") : String(value)]);
	const address = `#${new URLSearchParams(fields)}`;
	// A page that is embedded in another has no address of its own.
	if (address !== (location.hash || "#") && location.protocol !== "about:") {
		history[isNewStep ? "pushState" : "replaceState"](null, "", address);
	}
}
