#include "connectors/postgres/table.h"

#include <fmt/format.h>

namespace millrace::postgres {

Table Table::find(Session& session, const std::string& name) {
  const Result found = session.run(
      "SELECT c.oid, nspname, relname, relkind IN ('r', 'p', 'm'), relkind = 'p' "
      "FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = to_regclass($1)",
      {quote_table(name)});
  if (found.rows() == 0) {
    const Result place = session.run("SELECT current_database(), current_setting('search_path')");
    throw FatalError(
        fmt::format("the database {:?} has no table {:?}. Case matters, and a name without a schema is sought in {}",
                    place.text(0), name, place.text(1)));
  }
  Table table{.oid = found.text(0),
              .schema = quote_name(found.text(1)),
              .is_stored = found.flag(3),
              .is_partitioned = found.flag(4)};
  table.name = table.schema + "." + quote_name(found.text(2));
  // Describing a statement needs no right to run it.
  table.columns = session.prepare("", "SELECT * FROM " + table.name);
  return table;
}

std::string table_and_partitions() { return "(SELECT $1::oid UNION SELECT relid FROM pg_partition_tree($1::oid))"; }

}  // namespace millrace::postgres
