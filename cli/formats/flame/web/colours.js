// What colours mean. Frames are light in both themes, with dark labels, unless they are dimmed.
"use strict";

/** @typedef {[number, number, number]} Colour Hue, saturation and lightness. */

/** @type {Record<string, Colour>} */
const COLOURS = {
	running: [36, 92, 68],
	throttled: [315, 62, 74],
	crowded: [58, 62, 62],
	reply: [190, 70, 66],
	lock: [350, 82, 74],
	disk: [212, 80, 74],
	other: [165, 48, 64],
	stopped: [275, 58, 77],
	idle: [215, 12, 80],
	larger: [4, 85, 66],
	smaller: [214, 80, 68],
	noise: [215, 8, 86],
	match: [268, 95, 78],
};
const LABEL_COLOUR = "#1c2128";
const DARK_THEME = matchMedia("(prefers-color-scheme: dark)");

/**
 * @param {Colour} colour
 * @param {number} lighter
 */
function css([hue, saturation, lightness], lighter = 0) {
	return `hsl(${hue}, ${saturation}%, ${lightness + lighter}%)`;
}

/** @param {string} name A custom property of palette.css. */
function themeColour(name) {
	return getComputedStyle(document.body).getPropertyValue(`--${name}`);
}

/** @param {string} text */
function hash(text) {
	let sum = 0;
	for (let i = 0; i < text.length; i++) {
		sum = Math.imul(sum ^ text.charCodeAt(i), 16777619) >>> 0;
	}
	return sum;
}

/**
 * @param {Colour} colour
 * @param {number} lighter
 * @returns {Colour}
 */
function lighten([hue, saturation, lightness], lighter) {
	return [hue, saturation, lightness + lighter];
}

/**
 * It goes most of the way to the paper, so that the theme's ink can be read on it.
 * @param {Colour} colour
 * @returns {Colour}
 */
function dim([hue, saturation]) {
	return DARK_THEME.matches ? [hue, saturation / 4, 23] : [hue, saturation / 2, 90];
}

/**
 * Neighbours differ a little in lightness, so that they can be told apart.
 * @param {Call} call
 * @param {string} scheme "state", "module" or one of MEASURES.
 * @returns {Colour}
 */
function colourOf(call, scheme) {
	if (scheme in MEASURES) {
		const { before, after, isNoise } = call.change(scheme);
		const unchanged = Math.min(before, after) / Math.max(before, after);
		return isNoise ? COLOURS.noise :
			lighten(after > before ? COLOURS.larger : COLOURS.smaller, 20 * unchanged);
	}
	const [name, module] = call.describe();
	const lighter = hash(name) % 9 - 3;
	if (scheme === "module") {
		return lighten(module ? [hash(module) % 360, 58, 76] : COLOURS.noise, lighter / 2);
	}
	const times = call.activityTimes();
	const activity = call.tree.recording.data.activities[times.indexOf(Math.max(...times))];
	return lighten(call.times[AFTER] ? COLOURS[activity] : COLOURS.noise, lighter);
}

/**
 * Sizes a canvas for the screen's pixels, which also clears it.
 * @param {HTMLCanvasElement} canvas
 */
function beginDrawing(canvas) {
	const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
	canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
	canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
	context.scale(devicePixelRatio, devicePixelRatio);
	context.textBaseline = "middle";
	return context;
}
