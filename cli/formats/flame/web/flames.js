// The graph itself: callers above their callees, and only what is wide enough to see.
"use strict";

/**
 * @typedef {{call: Call, x: number, width: number}} Box
 *
 * @typedef {object} Look
 * @property {string} scheme Of the colours.
 * @property {string} widths "after", "before" or "both".
 * @property {boolean[] | null} matches For each function, while there is a search.
 */

const ROW = 19;
const NARROWEST = 0.6;

class Flames {
	/**
	 * @param {HTMLElement} view It scrolls.
	 * @param {HTMLElement} extent
	 * @param {HTMLCanvasElement} canvas
	 */
	constructor(view, extent, canvas) {
		this.view = view;
		this.extent = extent;
		this.canvas = canvas;
		/** @type {Box[][]} */
		this.rows = [];
		this.zoomDepth = 0;
		/** @type {Look} */
		this.look = { scheme: "state", widths: "after", matches: null };
		/** @type {Box | undefined} */
		this.marked = undefined;
	}

	/** @param {Call} call */
	size(call) {
		const [before, after] = call.times.map((time, side) => call.tree.share(side, time));
		const widths = this.look.widths;
		return (widths === "after" ? 0 : before) + (widths === "before" ? 0 : after);
	}

	/** @param {Box} box */
	boxesBelow(box) {
		const scale = box.width / this.size(box.call);
		let x = box.x;
		return box.call.children().map(call => {
			const width = this.size(call) * scale;
			x += width;
			return { call, x: x - width, width };
		}).filter(child => child.width >= NARROWEST);
	}

	/**
	 * @param {Call} zoom It and its callers fill the width.
	 * @param {Look} look
	 */
	show(zoom, look) {
		this.look = look;
		this.zoomDepth = zoom.depth;
		this.marked = undefined;
		this.rows = zoom.path().map(call => [{ call, x: 0, width: this.extent.clientWidth }]);
		for (let row = this.rows[zoom.depth]; ;) {
			row = row.flatMap(box => this.boxesBelow(box));
			if (!row.length) {
				break;
			}
			this.rows.push(row);
		}
		this.canvas.style.height = `${this.view.clientHeight}px`;
		this.extent.style.height = `${Math.max(this.rows.length * ROW, this.view.clientHeight)}px`;
		this.draw();
	}

	/** @param {Call} call */
	isDimmed(call) {
		const { matches } = this.look;
		return matches ? !matches[call.id] : call.depth < this.zoomDepth;
	}

	draw() {
		const context = beginDrawing(this.canvas);
		context.font = "12px ui-monospace, monospace";
		const columnWidth = context.measureText("m").width;
		const ink = themeColour("ink");
		const top = this.view.scrollTop;
		const end = Math.ceil((top + this.view.clientHeight) / ROW);
		context.translate(0, -top);
		for (const box of this.rows.slice(Math.floor(top / ROW), end).flat()) {
			this.drawFrame(context, box);
			context.fillStyle = this.isDimmed(box.call) ? ink : LABEL_COLOUR;
			this.drawLabel(context, box, columnWidth);
		}
		if (this.marked) {
			const { call, x, width } = this.marked;
			context.strokeStyle = ink;
			context.strokeRect(x + 0.5, call.depth * ROW + 0.5, Math.max(width - 2, 1), ROW - 2);
		}
	}

	/**
	 * @param {CanvasRenderingContext2D} context
	 * @param {Box} box
	 */
	drawFrame(context, { call, x, width }) {
		const { scheme, matches } = this.look;
		const isMatch = matches && matches[call.id];
		const visible = width > 3 ? width - 1 : width;
		const colour = isMatch ? COLOURS.match : colourOf(call, scheme);
		context.fillStyle = css(this.isDimmed(call) ? dim(colour) : colour);
		context.fillRect(x, call.depth * ROW, visible, ROW - 1);
		if (scheme === "state" && !isMatch && !this.isDimmed(call)) {
			this.drawMixture(context, { call, x, width: visible });
		}
	}

	/**
	 * A strip along the bottom of a frame whose time is in several states.
	 * @param {CanvasRenderingContext2D} context
	 * @param {Box} box
	 */
	drawMixture(context, { call, x, width }) {
		const times = call.activityTimes();
		if (width < 8 || Math.max(...times) >= 0.99 * call.times[AFTER]) {
			return;
		}
		call.tree.recording.data.activities.forEach((activity, index) => {
			const part = width * times[index] / call.times[AFTER];
			context.fillStyle = css(COLOURS[activity], -14);
			context.fillRect(x, (call.depth + 1) * ROW - 3, part, 2);
			x += part;
		});
	}

	/**
	 * @param {CanvasRenderingContext2D} context
	 * @param {Box} box
	 * @param {number} columnWidth
	 */
	drawLabel(context, { call, x, width }, columnWidth) {
		const room = Math.floor((width - 8) / columnWidth);
		if (room < 3) {
			return;
		}
		// Where a name is too long, its last part says the most.
		const [whole, , , file] = call.describe();
		const tail = /(?:::|\.)([^:.]+)$/.exec(whole.slice(-200));
		const name = whole.length > room && tail ? `…${tail[1]}` : whole;
		const placed = file && name.length + file.length + 3 <= room ? `${name} (${file})` : name;
		const label = name.length > room ? `${name.slice(0, room - 1)}…` : placed;
		context.fillText(label, x + 4, (call.depth + 0.5) * ROW, width - 8);
	}

	/**
	 * @param {number} depth
	 * @param {number} x
	 */
	boxAt(depth, x) {
		return (this.rows[depth] || []).find(box => x >= box.x && x < box.x + box.width);
	}

	/** @param {MouseEvent} event */
	boxUnder(event) {
		return this.boxAt(Math.floor((event.offsetY + this.view.scrollTop) / ROW), event.offsetX);
	}

	/**
	 * The box that an arrow key leads to from the marked one.
	 * @param {string} key
	 */
	neighbour(key) {
		const from = this.marked;
		if (!from) {
			return this.rows[this.zoomDepth][0];
		}
		const depth = from.call.depth;
		if (key === "ArrowUp") {
			return this.boxAt(depth - 1, from.x + from.width / 2) || from;
		}
		if (key === "ArrowDown") {
			return (this.rows[depth + 1] || []).filter(box => box.call.parent === from.call)
				.sort((a, b) => b.width - a.width)[0] || from;
		}
		const row = this.rows[depth];
		return row[row.indexOf(from) + (key === "ArrowLeft" ? -1 : 1)] || from;
	}

	/**
	 * Scrolls until the box is in view, and returns where it is in the window.
	 * @param {Box} box
	 */
	reveal(box) {
		const y = box.call.depth * ROW;
		const lowest = y + ROW - this.view.clientHeight;
		this.view.scrollTop = Math.min(Math.max(this.view.scrollTop, lowest), y);
		const { left, top } = this.canvas.getBoundingClientRect();
		return { x: left + box.x, y: top + y - this.view.scrollTop + ROW / 2 };
	}
}
