#include "connectors/postgres/pgoutput.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

namespace millrace::postgres {
namespace {

std::string get_terminated_string(Decoder& in) {
  std::string text;
  while (const std::uint8_t byte = in.get_byte()) text += static_cast<char>(byte);
  return text;
}

std::uint32_t get_oid(Decoder& in) { return static_cast<std::uint32_t>(in.get_big_endian(4)); }

}  // namespace

void PgoutputParser::parse(std::string_view message) {
  Decoder in(message);
  switch (in.get_byte()) {
    case 'B':
      return parse_begin(in);
    case 'C':
      return parse_commit(in);
    case 'R':
      return parse_relation(in);
    case 'I':
      return parse_row_change(ChangeKind::kInsert, in);
    case 'U':
      return parse_row_change(ChangeKind::kUpdate, in);
    case 'D':
      return parse_row_change(ChangeKind::kDelete, in);
    case 'T':
      return parse_truncate(in);
    case 'O':  // The name of the transaction's origin.
    case 'Y':  // The name of a type.
      return;
    default:
      Decoder::fail("the message is of an unknown kind");
  }
}

void PgoutputParser::note_sent(std::uint64_t lsn) {
  if (commit_lsn_ == 0) bookmark_.lsn = std::max(bookmark_.lsn, lsn);
}

void PgoutputParser::push_progress(Timestamp time) {
  bookmark_.time = std::max(bookmark_.time, time);
  feed_.push({.bookmark = bookmark_});
}

void PgoutputParser::parse_begin(Decoder& in) {
  constexpr std::chrono::sys_days kServerEpoch{std::chrono::year(2000) / 1 / 1};
  commit_lsn_ = in.get_big_endian(8);
  const std::chrono::microseconds since_epoch(static_cast<std::int64_t>(in.get_big_endian(8)));
  committed_at_ = std::chrono::floor<Duration>(kServerEpoch + since_epoch);
  changes_seen_ = 0;
}

void PgoutputParser::parse_commit(Decoder& in) {
  in.get_raw(1 + 8);  // The flags, and the position that the Begin had.
  bookmark_.lsn = std::max(bookmark_.lsn, in.get_big_endian(8));
  push_block();
  commit_lsn_ = 0;
}

void PgoutputParser::parse_relation(Decoder& in) {
  if (get_oid(in) != bookmark_.table_oid) return;
  get_terminated_string(in);  // The schema.
  get_terminated_string(in);  // The table.
  in.get_byte();              // The replica identity, which each change shows for itself.
  std::vector<Column> columns(in.get_big_endian(2));
  for (Column& column : columns) {
    in.get_byte();  // The flags.
    column.name = get_terminated_string(in);
    column.type = base_type_of(get_oid(in));
    in.get_raw(4);  // The type's modifier.
  }
  push_block();
  writer_.set_columns(columns);
  column_count_ = columns.size();
}

void PgoutputParser::parse_row_change(ChangeKind kind, Decoder& in) {
  if (get_oid(in) != bookmark_.table_oid) return;
  before_.clear();
  after_.clear();
  if (kind != ChangeKind::kInsert) {
    if (in.get_byte() != 'O') {
      subscription_.give_up(fmt::format("the change at {} was made while the table lacked REPLICA IDENTITY FULL",
                                        format_lsn(commit_lsn_)));
    }
    parse_row(in, {}, before_);
  }
  if (kind != ChangeKind::kDelete) {
    if (in.get_byte() != 'N') Decoder::fail("the change has no new row");
    parse_row(in, before_, after_);
  }
  add_change(kind);
}

void PgoutputParser::parse_truncate(Decoder& in) {
  const std::uint64_t tables = in.get_big_endian(4);
  in.get_byte();  // The options.
  before_.clear();
  after_.clear();
  for (std::uint64_t index = 0; index < tables; ++index) {
    if (get_oid(in) == bookmark_.table_oid) add_change(ChangeKind::kTruncate);
  }
}

void PgoutputParser::parse_row(Decoder& in, const Cells& old, Cells& cells) const {
  if (in.get_big_endian(2) != column_count_) Decoder::fail("the row does not have the table's columns");
  for (std::size_t column = 0; column < column_count_; ++column) {
    const std::uint8_t form = in.get_byte();
    if (form == 't') {
      cells.emplace_back(in.get_raw(in.get_big_endian(4)));
    } else if (form == 'n') {
      cells.emplace_back();
    } else if (form == 'u' && !old.empty()) {
      // A large value that is stored apart (in TOAST) and has not changed is sent only in the old row.
      cells.push_back(old[column]);
    } else {
      Decoder::fail("the row lacks one of its values");
    }
  }
}

/// Unlike a query's result, the message gives a domain as itself.
std::uint32_t PgoutputParser::base_type_of(std::uint32_t type) {
  constexpr std::uint32_t kFirstOidNotBuiltIn = 10'000;
  if (type < kFirstOidNotBuiltIn) return type;
  const Result base =
      catalog_.run("SELECT typbasetype FROM pg_type WHERE oid = $1 AND typtype = 'd'", {std::to_string(type)});
  return base.rows() == 0 ? type : base_type_of(static_cast<std::uint32_t>(base.integer(0)));
}

void PgoutputParser::add_change(ChangeKind kind) {
  ++changes_seen_;
  if (commit_lsn_ == bookmark_.partial_commit_lsn && changes_seen_ <= bookmark_.partial_changes) return;
  writer_.start_record(kind);
  writer_.add_row(before_);
  writer_.add_row(after_);
  if (writer_.is_full()) push_block();
}

void PgoutputParser::push_block() {
  if (writer_.is_empty()) return;
  RowBlock block = writer_.take();
  block.lsn = commit_lsn_;
  block.committed_at = committed_at_;
  bookmark_.partial_commit_lsn = commit_lsn_;
  bookmark_.partial_changes = changes_seen_;
  bookmark_.time = std::max(bookmark_.time, committed_at_);
  feed_.push({std::move(block), bookmark_});
}

}  // namespace millrace::postgres
