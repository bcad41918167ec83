// Threads over time by state, from which a range is selected by dragging or with keys.
"use strict";

const AXIS_HEIGHT = 18;

/**
 * In the time zone of the header, wherever the reader is.
 * @param {number} time
 * @param {number} offset From UTC.
 * @param {boolean} withDate
 */
function formatTime(time, offset, withDate) {
	const iso = new Date((time + offset) / 1000).toISOString();
	return iso.slice(withDate ? 5 : 11, 19).replace("T", " ");
}

class Timeline {
	/**
	 * @param {HTMLCanvasElement} canvas
	 * @param {Data} data
	 * @param {(range: [number, number] | null, isNewStep?: boolean) => void} onSelect
	 */
	constructor(canvas, data, onSelect) {
		this.canvas = canvas;
		this.data = data;
		this.withDates = data.intervals[data.intervals.length - 1][1] - data.intervals[0][0] > 864e8;
		/** @type {number[][]} */
		this.load = [];
		/** @type {[number, number] | null} */
		this.range = null;
		let anchor = -1;
		canvas.addEventListener("pointerdown", event => {
			canvas.setPointerCapture(event.pointerId);
			anchor = this.intervalUnder(event);
		});
		canvas.addEventListener("pointermove", event => {
			if (anchor >= 0) {
				this.show(this.load, this.rangeTo(anchor, event));
			}
		});
		canvas.addEventListener("pointerup", event => {
			if (anchor >= 0) {
				onSelect(this.rangeTo(anchor, event));
			}
		});
		canvas.addEventListener("lostpointercapture", () => {
			anchor = -1;
		});
		canvas.addEventListener("dblclick", () => onSelect(null));
		this.cursor = 0;
		canvas.addEventListener("keydown", event => {
			const range = this.rangeAfter(event);
			if (range !== undefined) {
				event.preventDefault();
				onSelect(range, !range || !this.range);
			}
		});
	}

	/**
	 * The arrows, Home and End choose an interval, and with Shift they extend the range.
	 * @param {KeyboardEvent} event
	 * @returns {[number, number] | null | undefined} Undefined if the key is not for the timeline.
	 */
	rangeAfter({ key, shiftKey, altKey }) {
		const end = this.data.intervals.length - 1;
		const [first, last] = this.range || [end + 1, -1];
		const [anchor, from] = !this.range || !shiftKey ? [-1, key === "ArrowLeft" ? first : last] :
			this.cursor === first ? [last, first] : [first, last];
		const to = { ArrowLeft: from - 1, ArrowRight: from + 1, Home: 0, End: end }[key];
		if (to === undefined || altKey) {
			return key === "Escape" && this.range ? null : undefined;
		}
		this.cursor = Math.min(Math.max(to, 0), end);
		const other = anchor < 0 ? this.cursor : anchor;
		return [Math.min(other, this.cursor), Math.max(other, this.cursor)];
	}

	/** @param {MouseEvent} event */
	intervalUnder(event) {
		const count = this.data.intervals.length;
		const index = Math.floor(count * event.offsetX / this.canvas.clientWidth);
		return Math.min(Math.max(index, 0), count - 1);
	}

	/**
	 * @param {number} anchor
	 * @param {MouseEvent} event
	 * @returns {[number, number]}
	 */
	rangeTo(anchor, event) {
		const other = this.intervalUnder(event);
		return [Math.min(anchor, other), Math.max(anchor, other)];
	}

	/** @param {[number, number]} range */
	describe([first, last]) {
		const { intervals } = this.data;
		return `${formatTime(intervals[first][0], intervals[first][3], this.withDates)} to ` +
			`${formatTime(intervals[last][1], intervals[last][3], this.withDates)} ${this.data.zone}`;
	}

	/**
	 * @param {number[][]} load
	 * @param {[number, number] | null} range
	 */
	show(load, range) {
		this.load = load;
		this.range = range;
		const context = beginDrawing(this.canvas);
		const step = this.canvas.clientWidth / load.length;
		const height = this.canvas.clientHeight - AXIS_HEIGHT;
		const peak = Math.max(...load.map(parts => parts.reduce((a, b) => a + b)));
		load.forEach((parts, index) => {
			context.globalAlpha = !range || (index >= range[0] && index <= range[1]) ? 1 : 0.3;
			this.drawBar(context, index, step, height, (height - 14) / peak);
		});
		context.globalAlpha = 1;
		this.drawAxis(context, step, height, peak);
		if (range) {
			context.strokeStyle = themeColour("accent");
			context.strokeRect(range[0] * step + 0.5, 13.5,
				(range[1] + 1 - range[0]) * step - 1, height - 13);
		}
	}

	/**
	 * Where nothing was sampled there is no baseline under the bars either.
	 * @param {CanvasRenderingContext2D} context
	 * @param {number} index
	 * @param {number} step
	 * @param {number} floor
	 * @param {number} scale
	 */
	drawBar(context, index, step, floor, scale) {
		const wasSampled = this.data.intervals[index][2] > 0;
		context.fillStyle = themeColour(wasSampled ? "dim" : "panel");
		context.fillRect(index * step, wasSampled ? floor : 14, step, wasSampled ? 1 : floor - 13);
		let y = floor;
		this.load[index].forEach((threads, activity) => {
			const height = threads && threads * scale;
			y -= height;
			context.fillStyle = css(COLOURS[this.data.activities[activity]], -6);
			context.fillRect(index * step, y, Math.max(step - 1, 1), height);
		});
	}

	/**
	 * @param {CanvasRenderingContext2D} context
	 * @param {number} step
	 * @param {number} floor
	 * @param {number} peak
	 */
	drawAxis(context, step, floor, peak) {
		const { intervals, mode } = this.data;
		const width = this.canvas.clientWidth;
		const hasGaps = intervals.some(interval => !interval[2]);
		context.font = "11px system-ui, sans-serif";
		context.fillStyle = themeColour("dim");
		for (let i = 0; i * step < width - 90; i += Math.ceil(140 / step)) {
			context.fillRect(i * step, floor, 1, 5);
			const time = formatTime(intervals[i][0], intervals[i][3], this.withDates);
			context.fillText(i ? time : `${time} ${this.data.zone}`, i * step + 4, floor + 10);
		}
		context.textAlign = "right";
		context.fillText(`${hasGaps ? "grey: not sampled · " : ""}peak ${peak.toFixed(1)} ` +
			(mode === "cpu" ? "CPUs" : "threads"), width, 6);
	}
}
