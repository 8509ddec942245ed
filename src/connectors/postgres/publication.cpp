#include "connectors/postgres/publication.h"

#include <fmt/format.h>

#include <utility>

#include "connectors/postgres/block_writer.h"
#include "connectors/postgres/row_reader.h"
#include "connectors/postgres/steps.h"

namespace millrace::postgres {
namespace {

/// Returns the cluster's identifier.
std::uint64_t check_server(Session& session, const Address& address) {
  const Result server = session.run(
      "SELECT current_setting('wal_level'), pg_is_in_recovery(), system_identifier FROM pg_control_system()");
  if (server.flag(1)) throw ServiceUnavailable(address.name() + " is a standby, and changes are read from a primary");
  if (server.text(0) != "logical") {
    throw FatalError(
        fmt::format("{} has wal_level = {}, so it cannot send changes. Run ALTER SYSTEM SET wal_level = "
                    "logical, and restart the server",
                    address.name(), server.text(0)));
  }
  return static_cast<std::uint64_t>(server.integer(2));
}

void check_table(Session& session, const Table& table) {
  const Result found = session.run(
      "SELECT relkind = 'r' AND relpersistence = 'p', relreplident = 'f', row_security_active(oid) "
      "FROM pg_class WHERE oid = $1",
      {table.oid});
  if (table.is_partitioned) {
    throw FatalError(table.name +
                     " is partitioned, and the server does not tell when a partition is truncated, "
                     "attached or dropped. Read the changes of each partition instead");
  }
  if (!found.flag(0)) throw FatalError(table.name + " has no changes to read, since it is a view or is not logged");
  if (!found.flag(1)) {
    throw FatalError(
        fmt::format("the changes of {0} would lack old rows, and large values that an update leaves as "
                    "they are. Run: ALTER TABLE {0} REPLICA IDENTITY FULL",
                    table.name));
  }
  if (found.flag(2)) {
    throw FatalError(table.name +
                     " has row-level security, which would hide rows from the snapshot but not their "
                     "changes. Log in as a user that has BYPASSRLS");
  }
}

/// Returns the OID of the table's own entry in the publication, or 0 if it is there with all the others.
std::uint32_t check_publication(Session& session, const std::string& name, const PublishedTable& published) {
  const Table& table = published.table;
  // The view's row is read as JSON because it has no filter and no columns before version 15.
  const Result found = session.run(
      "SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate, entry IS NOT NULL, entry ->> 'rowfilter', "
      "  (SELECT oid FROM pg_publication_rel WHERE prpubid = p.oid AND prrelid = $2), "
      "  ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = $2 AND attname = ANY ($3) "
      "        AND (attgenerated <> '' OR NOT (entry -> 'attnames') ? attname::text)) "
      "FROM pg_publication p LEFT JOIN LATERAL (SELECT to_jsonb(t) AS entry FROM pg_publication_tables t WHERE "
      "  t.pubname = p.pubname AND to_regclass(format('%I.%I', schemaname, tablename)) = $2) AS e ON true "
      "WHERE pubname = $1",
      {name, table.oid, to_parameter(detail::value_type<std::vector<std::string>>, &published.columns)});
  const std::string publication = quote_name(name);
  if (found.rows() == 0) {
    throw FatalError(
        fmt::format("there is no publication {0}. Run: CREATE PUBLICATION {0} FOR TABLE {1}", publication, table.name));
  }
  if (!found.flag(1)) {
    throw FatalError(fmt::format("the publication {0} lacks {1}. Run: ALTER PUBLICATION {0} ADD TABLE {1}", publication,
                                 table.name));
  }
  if (!found.flag(0)) {
    throw FatalError(
        fmt::format("the publication {0} leaves out some kinds of change. Run: ALTER PUBLICATION {0} SET "
                    "(publish = 'insert, update, delete, truncate')",
                    publication));
  }
  if (found.value(0, 2)) {
    throw FatalError(
        fmt::format("the publication {} filters the rows of {}. Use one that has no WHERE, and filter them "
                    "in the pipeline",
                    publication, table.name));
  }
  if (found.text(4) != "{}") {
    throw FatalError(
        fmt::format("the columns {} of {} are generated, or are not in the publication {}. Publish them, "
                    "or leave them out of the struct",
                    found.text(4), table.name, publication));
  }
  return static_cast<std::uint32_t>(found.integer(3));
}

}  // namespace

Subscription::Subscription(ChangeSettings given, const formats::ValueType& type)
    : settings(std::move(given)), address(settings.url), row(type) {
  shapes_of(row);
  require_connections(settings.connections);
  quote_table(settings.table);
  quote_name(settings.publication);
  quote_name(settings.slot);
  if (settings.slot.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
    throw std::invalid_argument(
        fmt::format("the slot {:?} may have only small letters, digits and underscores", settings.slot));
  }
}

void Subscription::give_up(const std::string& cause) const {
  throw FatalError(fmt::format(
      "{}, so the changes of {} cannot go on without a gap. To start again from a new snapshot, drop the slot if it "
      "exists, by SELECT pg_drop_replication_slot('{}'), and run the job with an empty checkpoint folder",
      cause, settings.table, settings.slot));
}

PublishedTable find_published_table(Session& session, const Subscription& subscription) {
  PublishedTable published;
  published.identity.system_id = check_server(session, subscription.address);
  published.table = Table::find(session, subscription.settings.table);
  published.identity.table_oid = static_cast<std::uint32_t>(std::stoul(published.table.oid));
  check_table(session, published.table);
  published.columns = RowReader(subscription.row, published.table.columns, published.table.name).columns_used();
  published.identity.membership_oid = check_publication(session, subscription.settings.publication, published);
  return published;
}

void require_no_slot(Session& session, const Subscription& subscription) {
  const std::string& slot = subscription.settings.slot;
  if (session.run("SELECT FROM pg_replication_slots WHERE slot_name = $1", {slot}).rows() == 0) return;
  throw FatalError(fmt::format(
      "the replication slot {0} exists, but this job has no checkpoint that goes with it. Give the job the checkpoint "
      "folder that it had, or another slot's name. If no job needs the slot, run: SELECT "
      "pg_drop_replication_slot('{0}')",
      slot));
}

void require_resumable(Session& session, const Subscription& subscription, const Bookmark& bookmark) {
  const Bookmark now = find_published_table(session, subscription).identity;
  if (now.system_id != bookmark.system_id) subscription.give_up("the server is not the one that the job has read");
  if (now.table_oid != bookmark.table_oid) subscription.give_up("the table has been dropped and created again");
  if (now.membership_oid != bookmark.membership_oid)
    subscription.give_up("the table has left its publication and joined it again");
  if (read_log_end(session).lsn < bookmark.lsn)
    subscription.give_up("the server's log ends before the job's position, as it does after a restore from a backup");

  const std::string& name = subscription.settings.slot;
  const Result slot = session.run(
      "SELECT wal_status = 'lost', confirmed_flush_lsn - '0/0' FROM pg_replication_slots WHERE slot_name = $1", {name});
  if (slot.rows() == 0) subscription.give_up(fmt::format("the replication slot {} is gone", name));
  if (slot.flag(0)) {
    subscription.give_up(
        fmt::format("the server has removed log that the slot {} needs, as max_slot_wal_keep_size lets it", name));
  }
  // Asked for an earlier position, the server would start from the slot's without a word.
  if (const auto position = static_cast<std::uint64_t>(slot.integer(1)); position > bookmark.lsn) {
    subscription.give_up(
        fmt::format("the slot {} is at {}, past this checkpoint's {}. Either the checkpoint is not the "
                    "latest, or another reader has used the slot",
                    name, format_lsn(position), format_lsn(bookmark.lsn)));
  }
}

Bookmark read_log_end(Session& session) {
  const Result end =
      session.run("SELECT pg_current_wal_flush_lsn() - '0/0', floor(extract(epoch FROM statement_timestamp()) * 1000)");
  return {.lsn = static_cast<std::uint64_t>(end.integer(0)), .time = Timestamp(Duration(end.integer(1)))};
}

}  // namespace millrace::postgres
