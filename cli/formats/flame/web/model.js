// The recording, and the tree of calls in a selection of it. Times are microseconds.
"use strict";

/**
 * @typedef {object} Data What pmp puts in the page.
 * @property {string} mode
 * @property {string} zone The name of the one that times are shown in.
 * @property {boolean} hasBaseline
 * @property {string} measure Which of MEASURES suits the baseline.
 * @property {number} baselineSampled For how long it was.
 * @property {number} threadWeight In a single dump, the time that stands for a thread. Else 0.
 * @property {number[]} sampleWeights The time of one effective sample, for each side.
 * @property {string[]} activities
 * @property {string[][]} functions Name, module, file, and what tells it from any namesakes.
 * @property {[number, number, string?][]} places Function, line, and file if not the function's.
 * @property {Record<number, string>} excerpts The source of some of the places.
 * @property {number[][]} stacks How many outer places it shares with the last, then the rest.
 * @property {number[][]} intervals Start, end, how much of it was sampled, and its offset from UTC.
 * @property {number[]} cells Six at a time: stack, side, activity, interval, thread, time.
 * @property {string[]} threads
 */

const BEFORE = 0;
const AFTER = 1;
const CELL_SIZE = 6;
/** @type {Record<string, string>} How a box can be compared with the baseline. */
const MEASURES = { rate: "time per second", total: "total time", share: "share" };
const LEAST_CHANGE = 0.05; // As in svg.c.

class Recording {
	/** @param {Data} data */
	constructor(data) {
		this.data = data;
		// The places of all stacks, end to end. An array for each would take most of the start-up.
		const starts = this.starts = new Int32Array(data.stacks.length + 1);
		data.stacks.forEach((stack, i) => {
			starts[i + 1] = starts[i] + stack[0] + stack.length - 1;
		});
		const places = this.places = new Int32Array(starts[data.stacks.length]);
		data.stacks.forEach((stack, i) => {
			const shared = stack[0];
			for (let depth = 0; depth < starts[i + 1] - starts[i]; depth++) {
				places[starts[i] + depth] =
					depth < shared ? places[starts[i - 1] + depth] : stack[1 + depth - shared];
			}
		});
		this.functionAt = new Int32Array(data.places.map(place => place[0]));
	}

	/**
	 * @param {string} name Of the threads, or "" for all.
	 * @param {(stack: number, side: number, activity: number, interval: number,
	 *          time: number) => void} visit
	 */
	forEachCell(name, visit) {
		const thread = this.data.threads.indexOf(name);
		const cells = this.data.cells;
		for (let i = 0; i < cells.length; i += CELL_SIZE) {
			if (thread < 0 || cells[i + 4] === thread) {
				visit(cells[i], cells[i + 1], cells[i + 2], cells[i + 3], cells[i + 5]);
			}
		}
	}

	/**
	 * The average number of threads in each interval, by activity.
	 * @param {string} thread
	 */
	load(thread) {
		const { intervals, activities } = this.data;
		const load = intervals.map(() => activities.map(() => 0));
		this.forEachCell(thread, (stack, side, activity, interval, time) => {
			if (side === AFTER && intervals[interval][2] > 0) {
				load[interval][activity] += time / intervals[interval][2];
			}
		});
		return load;
	}

	/**
	 * Which functions have the text in their name or file, in any case. It is a regular expression
	 * only if none has, and it has more of one than the brackets and stars that names do.
	 * @param {string} text
	 */
	search(text) {
		const { functions } = this.data;
		const wanted = text.toLowerCase();
		const found = functions.map(([name, , file]) => `${name} ${file}`.toLowerCase().includes(wanted));
		if (found.includes(true) || !/[\^$|\\]|\.[*+]/.test(text)) {
			return found;
		}
		try {
			const pattern = new RegExp(text, "i");
			return functions.map(([name, , file]) => pattern.test(name) || pattern.test(file || name));
		} catch (notAnExpression) {
			return found;
		}
	}
}

class Tree {
	/**
	 * @param {Recording} recording
	 * @param {View} filter Its range does not apply to the baseline.
	 */
	constructor(recording, filter) {
		this.recording = recording;
		this.inverted = filter.inverted;
		const count = recording.data.stacks.length;
		const activities = recording.data.activities.length;
		this.times = [new Float64Array(count), new Float64Array(count)];
		this.activityTimes = new Float64Array(count * activities);
		const [first, last] = filter.range || [0, Infinity];
		this.sampled = recording.data.intervals.slice(first, last + 1)
			.reduce((sum, interval) => sum + interval[2], 0);
		recording.forEachCell(filter.thread, (stack, side, activity, interval, time) => {
			if (side === AFTER && (interval < first || interval > last)) {
				return;
			}
			this.times[side][stack] += time;
			if (side === AFTER) {
				this.activityTimes[stack * activities + activity] += time;
			}
		});
		this.root = new Call(this, null, -1);
		for (let stack = 0; stack < count; stack++) {
			if (this.times[BEFORE][stack] || this.times[AFTER][stack]) {
				this.root.add(stack);
			}
		}
	}

	/**
	 * @param {number} side
	 * @param {number} time
	 */
	share(side, time) {
		return time ? time / this.root.times[side] : 0;
	}

	/**
	 * How far the Wilson 95% interval reaches from that share.
	 * @param {number} side
	 * @param {number} time
	 */
	margin(side, time) {
		const z = 1.96;
		const share = this.share(side, time);
		const n = this.root.times[side] / this.recording.data.sampleWeights[side] || 0;
		const spread = z * Math.sqrt(Math.max(n * share * (1 - share), 0) + z * z / 4);
		return (spread + z * z * Math.abs(0.5 - share)) / (n + z * z);
	}

	/**
	 * The time in stacks that have one of these functions.
	 * @param {boolean[]} matches
	 */
	timeIn(matches) {
		const { starts, places, functionAt } = this.recording;
		return this.root.stacks
			.filter(stack => places.subarray(starts[stack], starts[stack + 1])
				.some(place => matches[functionAt[place]]))
			.reduce((sum, stack) => sum + this.times[AFTER][stack], 0);
	}

	/**
	 * @param {number} stack
	 * @param {number} depth From 1.
	 * @returns {number | undefined}
	 */
	placeAt(stack, depth) {
		const { starts, places } = this.recording;
		const at = this.inverted ? starts[stack + 1] - depth : starts[stack] + depth - 1;
		return depth <= starts[stack + 1] - starts[stack] ? places[at] : undefined;
	}

	/**
	 * The call that the stack reaches at that depth, or the nearest above it that has samples.
	 * @param {number} stack
	 * @param {number} depth
	 */
	find(stack, depth) {
		let call = this.root;
		while (call.depth < depth) {
			const place = this.placeAt(stack, call.depth + 1);
			const id = place === undefined ? -1 : this.recording.functionAt[place];
			const next = call.children().find(child => child.id === id);
			if (!next) {
				break;
			}
			call = next;
		}
		return call;
	}
}

// A function reached by one path. Children are worked out when they are first wide enough to
// draw, which is what keeps a large recording quick.
class Call {
	/**
	 * @param {Tree} tree
	 * @param {Call | null} parent
	 * @param {number} id The function, or -1 for the root.
	 */
	constructor(tree, parent, id) {
		this.tree = tree;
		this.parent = parent;
		this.id = id;
		/** @type {number} */
		this.depth = parent ? parent.depth + 1 : 0;
		this.times = [0, 0];
		/** @type {number[]} */
		this.stacks = [];
		/** @type {Call[] | null} */
		this.knownChildren = null;
		/** @type {number[] | null} */
		this.knownActivities = null;
	}

	/** @param {number} stack */
	add(stack) {
		this.stacks.push(stack);
		this.times[BEFORE] += this.tree.times[BEFORE][stack];
		this.times[AFTER] += this.tree.times[AFTER][stack];
	}

	// As in Data.functions.
	describe() {
		return this.id < 0 ? ["all", "", ""] : this.tree.recording.data.functions[this.id];
	}

	// By name, or when inverted the heaviest first.
	children() {
		if (this.knownChildren) {
			return this.knownChildren;
		}
		const { inverted, recording } = this.tree;
		/** @type {Map<number, Call>} */
		const children = new Map();
		for (const stack of this.stacks) {
			const place = this.tree.placeAt(stack, this.depth + 1);
			if (place !== undefined) {
				const id = recording.functionAt[place];
				const child = children.get(id) || new Call(this.tree, this, id);
				children.set(id, child);
				child.add(stack);
			}
		}
		this.knownChildren = [...children.values()].sort(
			(a, b) => inverted && b.times[AFTER] - a.times[AFTER] || a.id - b.id);
		return this.knownChildren;
	}

	activityTimes() {
		if (!this.knownActivities) {
			const sums = this.knownActivities = this.tree.recording.data.activities.map(() => 0);
			const times = this.tree.activityTimes;
			for (const stack of this.stacks) {
				for (let activity = 0; activity < sums.length; activity++) {
					sums[activity] += times[stack * sums.length + activity];
				}
			}
		}
		return this.knownActivities;
	}

	selfTime() {
		const called = this.children().reduce((sum, child) => sum + child.times[AFTER], 0);
		return this.times[AFTER] - called;
	}

	// Its places that have a line, each with its time, heaviest first.
	hotLines() {
		const { tree } = this;
		/** @type {Map<number, number>} */
		const times = new Map();
		for (const stack of this.stacks) {
			const place = tree.placeAt(stack, this.depth);
			if (place !== undefined && tree.recording.data.places[place][1] && tree.times[AFTER][stack]) {
				times.set(place, (times.get(place) || 0) + tree.times[AFTER][stack]);
			}
		}
		return [...times].sort((a, b) => b[1] - a[1]);
	}

	/**
	 * How it differs from the baseline. The margin of a time is that of a count of samples.
	 * @param {string} measure One of MEASURES.
	 */
	change(measure) {
		const { tree } = this;
		const { baselineSampled, sampleWeights } = tree.recording.data;
		const scales = measure === "rate" ? [1 / baselineSampled, 1 / tree.sampled] : [1, 1];
		const [[before, first], [after, second]] = this.times.map((time, side) =>
			measure === "share" ? [tree.share(side, time), tree.margin(side, time)] :
				[time, 1.96 * Math.sqrt(time * sampleWeights[side])].map(x => x && x * scales[side]));
		const least = measure === "share" ? 0 : LEAST_CHANGE * before;
		return { before, after, isNoise: Math.abs(after - before) <= Math.max(first + second, least) };
	}

	// From the root to this one.
	path() {
		const path = [];
		for (let call = /** @type {Call | null} */ (this); call; call = call.parent) {
			path.push(call);
		}
		return path.reverse();
	}
}
