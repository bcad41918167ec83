// What each key does to the model.
#pragma once
#include "cli/screen/body.h"

// What the screen has to do next. Each includes those before it, except the last.
enum effect {
	EFFECT_REPAINT,
	EFFECT_REBUILD,
	EFFECT_RELOAD,
	EFFECT_QUIT,
};

// `key` is from ncurses' getch. `rows` is how many lines of the body are in sight.
enum effect keys_apply(struct model *model, const struct body *body, size_t rows, int key);
void keys_draw_help(struct page *page);
