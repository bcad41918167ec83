// The tables of the database, and the way from an older format to today's.
//
// A format is the SQL that makes it from the one before. pmpd runs that on the file, in one
// transaction. pmp never writes to a file, which may be read-only or still in use by an older pmpd.
// It runs the same SQL with every new table a temporary one, and these hide the file's tables of
// the same name. So there is one set of queries, and a script keeps to three rules:
//
// - It only creates tables and indexes, fills them, and drops tables. To change a table, it fills
//   new_NAME, drops NAME, and renames new_NAME.
// - It spells CREATE TABLE and DROP TABLE just so, and gives a DROP TABLE a line of its own.
// - It copies no table that grows with every sample, because each reader would pay for that.
#pragma once
#include "common/store/sql.h"

// Both are called within a transaction, and `version` is the file's format.
MUST_USE struct error *schema_upgrade(sqlite3 *db, int64_t version);
// Makes the temporary tables, or makes them again if the file has changed since.
MUST_USE struct error *schema_overlay(sqlite3 *db, int64_t version);
