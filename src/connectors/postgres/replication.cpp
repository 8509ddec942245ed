#include "connectors/postgres/replication.h"

#include <fmt/format.h>

#include "connectors/postgres/pgoutput.h"
#include "connectors/postgres/snapshot.h"

namespace millrace::postgres {
namespace {

/// A table gets a new file when it is truncated or rewritten.
std::string file_of(Session& session, const Table& table) {
  return session.run("SELECT pg_relation_filenode($1::oid)", {table.oid}).text(0);
}

/// One connection's worth of following a slot.
class SlotFollower {
 public:
  SlotFollower(const Subscription& subscription, const Bookmark& start, const std::atomic<std::uint64_t>& saved_lsn,
               Feed& feed)
      : subscription_(subscription),
        saved_lsn_(saved_lsn),
        feed_(feed),
        catalog_(subscription.address),
        stream_(subscription.address, {.replicates = true}),
        parser_(subscription, start, catalog_, feed) {}

  [[noreturn]] void run() {
    constexpr std::chrono::milliseconds kPatience{50};
    check();
    stream_.lift_time_limits();
    stream_.run_script(fmt::format("START_REPLICATION SLOT {} LOGICAL {} (proto_version '1', publication_names {})",
                                   quote_name(subscription_.settings.slot), format_lsn(parser_.bookmark().lsn),
                                   quote_string(quote_name(subscription_.settings.publication))));
    // Only now is the slot ours, so that no other reader can move it.
    check();
    while (true) {
      const bool has_room = feed_.wait_for_room(kPatience);
      // Reports go on while the job is behind, since the server hangs up on a silent reader.
      if (SteadyClock::now() >= report_at_) report(has_room);
      if (!has_room) continue;
      if (const std::optional<std::string_view> message = receive(kPatience)) take(*message);
    }
  }

 private:
  void check() {
    require_resumable(catalog_, subscription_, parser_.bookmark());
    check_at_ = SteadyClock::now() + std::chrono::seconds(10);
  }

  std::optional<std::string_view> receive(std::chrono::milliseconds patience) {
    try {
      return stream_.receive(patience);
    } catch (const ServerError&) {
      check();  // It has better advice, if it knows the cause.
      throw;
    }
  }

  void report(bool has_room) {
    report_at_ = SteadyClock::now() + std::chrono::milliseconds(500);
    if (SteadyClock::now() >= check_at_) check();
    if (!log_end_) log_end_ = read_log_end(catalog_);

    Encoder status;
    status.put_byte('r');
    status.put_big_endian(parser_.bookmark().lsn, 8);  // Received.
    status.put_big_endian(saved_lsn_, 8);              // Flushed, which moves the slot. Zero leaves it alone.
    status.put_big_endian(saved_lsn_, 8);              // Applied.
    const auto since_2000 = wall_time() - std::chrono::sys_days(std::chrono::year(2000) / 1 / 1);
    status.put_big_endian(static_cast<std::uint64_t>(std::chrono::microseconds(since_2000).count()), 8);
    status.put_byte(has_room ? 1 : 0);  // It asks for a keepalive in reply.
    stream_.send(status.bytes());
  }

  void take(std::string_view message) {
    try {
      Decoder in(message);
      const std::uint8_t kind = in.get_byte();
      if (kind == 'k') {
        parser_.note_sent(in.get_big_endian(8));
      } else if (kind == 'w') {
        in.get_raw(8 + 8 + 8);  // Two positions and the server's clock.
        parser_.parse(in.get_raw(in.remaining()));
      } else {
        Decoder::fail("the message is of an unknown kind");
      }
    } catch (const DecodeError& error) {
      throw FatalError(fmt::format("cannot decode a message of the slot {} after {}: {}", subscription_.settings.slot,
                                   format_lsn(parser_.bookmark().lsn), error.what()));
    }
    if (log_end_ && parser_.bookmark().lsn >= log_end_->lsn) {
      parser_.push_progress(log_end_->time);
      log_end_.reset();
    }
  }

  const Subscription& subscription_;
  const std::atomic<std::uint64_t>& saved_lsn_;
  Feed& feed_;
  Session catalog_;
  Session stream_;
  PgoutputParser parser_;
  SteadyClock::time_point report_at_{};
  SteadyClock::time_point check_at_{};

  /// Where the log ended at some time. Once the stream has come that far, it has reached that time, though the table
  /// may be quiet. A keepalive's own time would not do, since the server sends them while it is behind too.
  std::optional<Bookmark> log_end_;
};

}  // namespace

void check_new_subscription(const Subscription& subscription) {
  Session session(subscription.address);
  find_published_table(session, subscription);
  require_no_slot(session, subscription);
}

void create_slot_and_copy(const Subscription& subscription, Feed& feed) {
  const ChangeSettings& settings = subscription.settings;
  Session session(subscription.address);
  session.lift_time_limits();
  const auto [table, columns, identity] = find_published_table(session, subscription);
  const std::string select = fmt::format("SELECT {} FROM ONLY {}", quote_names(columns), table.name);
  // A slot makes the server keep its log, so none is made for a job that may not even read the table.
  session.run(select + " LIMIT 0");
  const std::string file = file_of(session, table);

  Session exporter(subscription.address, {.replicates = true});
  exporter.lift_time_limits();
  session.run("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1",
              {settings.slot});
  const Result slot = exporter.run_script(
      fmt::format("CREATE_REPLICATION_SLOT {} LOGICAL pgoutput EXPORT_SNAPSHOT", quote_name(settings.slot)));
  Bookmark start = identity;
  start.lsn = static_cast<std::uint64_t>(session.run("SELECT $1::pg_lsn - '0/0'", {slot.text(1)}).integer(0));
  start.time = read_log_end(session).time;

  // The first commit may be exactly at the start, and the snapshot's rows must sort before it.
  const Bookmark stamp{.lsn = start.lsn - 1, .time = start.time};
  copy_snapshot(subscription.address, slot.text(2), split_by_pages(session, table, select, settings.connections),
                settings.connections, stamp, feed);
  // To a snapshot, a table that was rewritten after it looks empty.
  if (file_of(session, table) != file)
    throw ServiceUnavailable(table.name + " was rewritten while it was being copied");
  feed.push({.bookmark = start});
}

void follow_slot(const Subscription& subscription, const Bookmark& start, const std::atomic<std::uint64_t>& saved_lsn,
                 Feed& feed) {
  SlotFollower(subscription, start, saved_lsn, feed).run();
}

}  // namespace millrace::postgres
