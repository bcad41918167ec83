#include "common/map.h"
#include "tests/unit/unit.h"

static void keys_that_differ_only_in_length_are_distinct(void **state)
{
	struct map map = { 0 };
	static const char zeros[24];
	for (size_t size = 0; size < sizeof zeros; size++)
		*(size_t *)map_add(&map, zeros, size, sizeof size) = size;
	for (size_t size = 0; size < sizeof zeros; size++)
		assert_int_equal(*(size_t *)map_find(&map, zeros, size), size);
	assert_null(map_find(&map, zeros, sizeof zeros));
	map_clear(&map);
}

static void a_loop_keeps_the_order_and_may_remove_its_value(void **state)
{
	struct map map = { 0 };
	for (int key = 0; key < 100000; key++)
		*MAP_ADD(&map, key, int) = key;
	int expected = 0;
	MAP_EACH(int, value, &map) {
		assert_int_equal(*value, expected++);
		if (*value % 3 != 1)
			map_remove(&map, value);
	}
	assert_int_equal(map.count, 33333);
	expected = 1;
	MAP_EACH(int, value, &map) {
		assert_ptr_equal(MAP_FIND(&map, expected), value);
		expected += 3;
	}
	assert_int_equal(expected, 100000);
	map_clear(&map);
}

static void additions_and_removals_agree_with_an_array(void **state)
{
	struct map map = { 0 };
	void *values[61] = { 0 };
	unsigned seed = 1;
	for (int i = 0; i < 100000; i++) {
		uint64_t key = rand_r(&seed) % ARRAY_SIZE(values);
		assert_ptr_equal(MAP_FIND(&map, key), values[key]);
		if (values[key])
			map_remove(&map, TAKE(values[key]));
		else
			values[key] = MAP_ADD(&map, key, char);
	}
	map_clear(&map);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(keys_that_differ_only_in_length_are_distinct),
		cmocka_unit_test(a_loop_keeps_the_order_and_may_remove_its_value),
		cmocka_unit_test(additions_and_removals_agree_with_an_array),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
