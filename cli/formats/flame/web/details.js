// What is said about a box. Names from the recording reach the document only as text content.
"use strict";

const MOST_LINES = 6;

/**
 * @param {string} tag
 * @param {string} text
 */
function make(tag, text, className = "") {
	return Object.assign(document.createElement(tag), { textContent: text, className });
}

/**
 * @param {string} text
 * @param {Colour} colour
 */
function makeKey(text, colour) {
	const key = make("span", text, "key");
	key.style.setProperty("--colour", css(colour));
	return key;
}

/** @param {number} share */
function formatShare(share) {
	return `${(100 * share).toFixed(share > 0 && share < 0.001 ? 3 : 1)}%`;
}

/**
 * @param {Data} data
 * @param {number} time
 */
function formatAmount(data, time) {
	if (data.threadWeight) {
		const threads = Math.round(time / data.threadWeight);
		return `${threads} thread${threads === 1 ? "" : "s"}`;
	}
	/** @type {[number, string][]} */
	const units = [[36e8, "h"], [6e7, "min"], [1e6, "s"], [1e3, "ms"]];
	const [size, name] = units.find(unit => time >= 2 * unit[0]) || [1e3, "ms"];
	return `${Number((time / size).toPrecision(3))} ${name}`;
}

/** @param {Call} call */
function makeActivityKeys(call) {
	const times = call.activityTimes();
	return call.tree.recording.data.activities
		.map((name, i) => makeKey(`${name} ${formatShare(times[i] / call.times[AFTER])}`,
			COLOURS[name]))
		.filter((key, i) => times[i] > 0);
}

/**
 * @param {Call} call
 * @param {string} scheme
 */
function describeChange(call, scheme) {
	const { data } = call.tree.recording;
	const share = call.change("share");
	const measure = scheme === "rate" || scheme === "total" ? scheme : data.measure;
	const { before, after, isNoise } = call.change(measure);
	const points = Math.abs(100 * (share.after - share.before)).toFixed(1);
	const ratio = !before ? "New" : !after ? "Gone" :
		`×${(after / before).toFixed(2)} the ${MEASURES[measure]}`;
	return `${ratio}${isNoise ? " (within the margins)" : ""}. ` +
		`Baseline ${formatShare(share.before)}, ${formatAmount(data, call.times[BEFORE])}: ` +
		`${share.after < share.before ? "−" : "+"}${points} points`;
}

/** @param {Call} call */
function makeLines(call) {
	const { data } = call.tree.recording;
	const lines = call.hotLines();
	const table = make("table", "", "lines");
	for (const [place, time] of lines.slice(0, MOST_LINES)) {
		const [, line, file] = data.places[place];
		const name = (file || call.describe()[2]).replace(/^.*\//, "");
		const row = table.appendChild(make("tr", ""));
		row.append(make("td", formatShare(call.tree.share(AFTER, time))),
			make("td", `${name}:${line}`, "window"), make("td", data.excerpts[place] || ""));
	}
	const more = lines.length - MOST_LINES;
	return [table, make("p", more > 0 ? `and ${more} more; see pmp source` : "", "window")];
}

/**
 * @param {Call} call
 * @param {string} scheme
 */
function makeDetails(call, scheme) {
	const { tree } = call;
	const { data } = tree.recording;
	const [name, module, file] = call.describe();
	const time = call.times[AFTER];
	const self = tree.inverted ? "" : `; self ${formatShare(tree.share(AFTER, call.selfTime()))}`;
	const margin = data.threadWeight ? "" : ` ±${(100 * tree.margin(AFTER, time)).toFixed(1)}`;
	const states = make("p", "");
	states.append(...makeActivityKeys(call));
	return [
		make("p", name, "name"),
		make("p", [module, file].filter(Boolean).join(" · "), "window"),
		make("p", `${formatShare(tree.share(AFTER, time))}${margin}, ${formatAmount(data, time)}${self}`),
		make("p", data.hasBaseline ? describeChange(call, scheme) : ""),
		states,
		...makeLines(call),
	];
}
