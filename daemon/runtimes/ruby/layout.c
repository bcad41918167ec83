#include "daemon/runtimes/ruby/layout.h"

const struct ruby_layout ruby_layouts[RUBY_LAYOUTS] = {
	{ 3, 1, .data_type = 16, .mutex_next = 8, .frame_size = 64, .forks = 224, .gvl_owner = 32,
	  .thread = { 0, 88, 40, 104, -84, 104, 176 }, .body = { 120, 168, 240 } },
	{ 3, 2, true, .data_type = 16, .mutex_next = 8, .frame_size = 64, .forks = 224,
	  .gvl_owner = 32, .thread = { 40, 16, 48, 56, -16, 104, 176 }, .body = { 112, 160, 232 } },
	{ 3, 3, true, .data_type = 16, .data_is_inside = 2, .fiber_name = 40, .mutex_next = 8,
	  .frame_size = 56, .gvl_owner = 72, .gvl_owner_follows_mutex = true,
	  .thread = { 40, 24, 48, 72, -16, 104, 176 }, .body = { 112, 160, 232 } },
	{ 3, 4, true, .data_type = 16, .data_is_inside = 2, .fiber_name = 40, .mutex_next = 8,
	  .frame_size = 56, .gvl_owner = 72, .gvl_owner_follows_mutex = true,
	  .thread = { 40, 24, 48, 72, -16, 120, 192 }, .body = { 112, 160, 232 },
	  .class = { 152, 128 }, .jit_hides_locals = true },
	{ 4, 0, true, .data_type = 24, .data_is_inside = 1, .fiber_name = 56, .mutex_next = 16,
	  .frame_size = 56, .gvl_owner = 72, .gvl_owner_follows_mutex = true,
	  .thread = { 40, 24, 48, 72, -16, 120, 184 }, .body = { 112, 168, 240 },
	  .class = { 152, 136 }, .jit_hides_locals = true },
};
