// The controls. Each changes the view, and all of the page is then drawn from that.
"use strict";

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
function element(id, type) {
	const found = document.getElementById(id);
	if (!(found instanceof type)) {
		throw new TypeError(`#${id} is missing`);
	}
	return found;
}

/**
 * @param {HTMLSelectElement} list
 * @param {string} value The first is chosen if none has it.
 */
function choose(list, value) {
	list.value = value;
	list.selectedIndex = Math.max(list.selectedIndex, 0);
}

class Page {
	/** @param {Data} data */
	constructor(data) {
		this.recording = new Recording(data);
		this.search = element("search", HTMLInputElement);
		this.thread = element("thread", HTMLSelectElement);
		this.colours = element("colours", HTMLSelectElement);
		this.widths = element("widths", HTMLSelectElement);
		this.inverted = element("inverted", HTMLInputElement);
		this.reset = element("reset", HTMLButtonElement);
		this.tooltip = element("tooltip", HTMLElement);
		this.flames = new Flames(element("flames", HTMLElement),
			element("flames-extent", HTMLElement), element("flames-canvas", HTMLCanvasElement));
		this.timeline = new Timeline(element("timeline-canvas", HTMLCanvasElement), data,
			(range, isNewStep) => this.change({ range }, isNewStep));
		this.fillControls(data);
		this.view = readAddress(data);
		this.tree = new Tree(this.recording, this.view);
		this.zoom = this.tree.root;
		this.listenToControls();
		this.listenToFlames();
		this.show(this.view);
	}

	/** @param {Data} data */
	fillControls(data) {
		for (const name of [...data.threads].sort((a, b) => a.localeCompare(b))) {
			this.thread.add(new Option(name, name));
		}
		this.thread.hidden = data.threads.length < 2;
		element("timeline", HTMLElement).hidden = data.intervals.length < 2;
		this.colours.prepend(...this.colours.querySelectorAll(`[value=${data.measure}]`));
		if (!data.hasBaseline) {
			document.querySelectorAll(".needs-baseline").forEach(control => control.remove());
		}
		const sums = document.querySelector(".sums");
		if (sums) {
			document.title = `${sums.textContent} - pmp`;
		}
	}

	listenToControls() {
		// All the letters of a search are one step in the history.
		this.search.addEventListener("input", () =>
			this.change({ search: this.search.value }, !this.view.search || !this.search.value));
		for (const list of [this.thread, this.colours, this.widths]) {
			list.addEventListener("input", () =>
				this.change({ [list.id]: list.selectedIndex ? list.value : "" }));
		}
		this.inverted.addEventListener("input", () =>
			this.change({ inverted: this.inverted.checked, zoom: null }));
		this.reset.addEventListener("click", () => {
			this.flames.view.focus(); // A disabled button would swallow the keys.
			this.change({ zoom: null, search: "", thread: "", range: null });
		});
		addEventListener("popstate", () => this.show(readAddress(this.recording.data)));
		addEventListener("keydown", event => this.press(event));
		addEventListener("resize", () => this.draw());
		DARK_THEME.addEventListener("change", () => this.draw());
	}

	// A finger cannot hover, so its first tap on a box shows the details, and its second zooms.
	listenToFlames() {
		const { flames } = this;
		let isTouch = false;
		flames.view.addEventListener("scroll", () => flames.draw());
		for (const type of /** @type {const} */ (["pointerdown", "pointermove", "pointerleave"])) {
			flames.canvas.addEventListener(type, event => {
				isTouch = event.pointerType === "touch";
				if (!isTouch) {
					this.mark(type === "pointerleave" ? undefined : flames.boxUnder(event), event);
				}
			});
		}
		flames.canvas.addEventListener("click", event => {
			const box = flames.boxUnder(event);
			if (isTouch && box !== flames.marked) {
				this.mark(box, event, "Tap it again to zoom.");
			} else {
				this.zoomTo(box);
			}
		});
	}

	/** @param {KeyboardEvent} event */
	press(event) {
		const { key, target } = event;
		const isTyping = target === this.search || target instanceof HTMLSelectElement;
		const isOnGraph = target === this.flames.view || target === document.body;
		if (event.defaultPrevented) {
			return;
		} else if (key === "Escape") {
			this.goBack();
		} else if (key === "f" && (event.ctrlKey || event.metaKey) || key === "/" && !isTyping) {
			this.search.focus();
			this.search.select();
		} else if (isTyping || event.ctrlKey || event.metaKey || event.altKey) {
			return;
		} else if (key === "i") {
			this.inverted.click();
		} else if (key.startsWith("Arrow")) {
			const box = this.flames.neighbour(key);
			this.flames.view.focus();
			this.mark(box, this.flames.reveal(box));
		} else if (key === "Enter" && isOnGraph) {
			this.zoomTo(this.flames.marked);
		} else {
			return;
		}
		event.preventDefault();
	}

	// What Reset undoes, one step at a time.
	goBack() {
		const { search, zoom, range } = this.view;
		if (document.activeElement === this.search) {
			this.flames.view.focus();
			this.change({ search: "" });
		} else {
			this.change(search ? { search: "" } : zoom ? { zoom: null } :
				range ? { range: null } : { thread: "" });
		}
	}

	/** @param {Box | undefined} box */
	zoomTo(box) {
		if (box) {
			const { stacks, depth } = box.call;
			this.change({ zoom: depth ? [stacks[0], depth] : null });
		}
	}

	/** @param {Partial<View>} changes */
	change(changes, isNewStep = true) {
		const view = { ...this.view, ...changes };
		writeAddress(view, isNewStep);
		this.show(view);
	}

	/** @param {View} view */
	show(view) {
		const { thread, range, inverted } = this.view;
		if (view.thread !== thread || view.range !== range || view.inverted !== inverted) {
			this.tree = new Tree(this.recording, view);
		}
		this.view = view;
		this.zoom = view.zoom ? this.tree.find(...view.zoom) : this.tree.root;
		if (this.search.value !== view.search) {
			this.search.value = view.search;
		}
		this.inverted.checked = view.inverted;
		choose(this.thread, view.thread);
		choose(this.colours, view.colours);
		choose(this.widths, view.widths);
		this.reset.disabled = !(view.zoom || view.search || view.thread || view.range);
		this.draw();
	}

	/**
	 * @param {Box | undefined} box
	 * @param {{x: number, y: number}} pointer
	 */
	mark(box, { x, y }, hint = "") {
		const { tooltip, flames } = this;
		if (box !== flames.marked) {
			flames.marked = box;
			flames.canvas.style.cursor = box ? "pointer" : "";
			flames.draw();
			tooltip.replaceChildren(...box ? makeDetails(box.call, this.colours.value) : [],
				make("p", hint, "window"));
		}
		tooltip.hidden = !box;
		const fitsBelow = y + 20 + tooltip.offsetHeight < innerHeight;
		tooltip.style.left = `${Math.min(x + 12, innerWidth - tooltip.offsetWidth - 8)}px`;
		tooltip.style.top = `${fitsBelow ? y + 18 : Math.max(y - 14 - tooltip.offsetHeight, 0)}px`;
	}

	makeLegend() {
		const measure = MEASURES[this.colours.value];
		if (measure) {
			return [makeKey(`more ${measure}`, COLOURS.larger), makeKey("less", COLOURS.smaller),
				makeKey("within the margins", COLOURS.noise)];
		}
		return this.colours.value === "state" ? makeActivityKeys(this.zoom) : [];
	}

	describeSelection() {
		const time = this.zoom.times[AFTER];
		const when = this.view.range ? `${this.timeline.describe(this.view.range)} · ` : "";
		if (!this.tree.root.stacks.length) {
			return `${when}no samples`;
		}
		return `${when}${this.zoom.describe()[0].slice(0, 80)}: ` +
			`${formatAmount(this.recording.data, time)}, ${formatShare(this.tree.share(AFTER, time))}`;
	}

	draw() {
		const { tree, recording, view } = this;
		const matches = view.search.trim() ? recording.search(view.search.trim()) : null;
		element("legend", HTMLElement).replaceChildren(...this.makeLegend());
		element("selection", HTMLElement).textContent = this.describeSelection();
		element("matches", HTMLElement).textContent =
			matches ? `matched: ${formatShare(tree.share(AFTER, tree.timeIn(matches)))}` : "";
		this.tooltip.hidden = true;
		if (recording.data.intervals.length > 1) {
			this.timeline.show(recording.load(view.thread), view.range);
		}
		this.flames.show(this.zoom, { scheme: this.colours.value, widths: this.widths.value, matches });
	}
}

new Page(JSON.parse(element("data", HTMLScriptElement).text));
