#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "connectors/postgres/block_writer.h"
#include "connectors/postgres/publication.h"

namespace millrace::postgres {

/// Turns the messages of version 1 of the pgoutput protocol into blocks of one table's changes, and keeps the bookmark.
///
/// The server sends whole transactions in the order of their commits, and sends one in the same way each time. So a
/// bookmark can be in the middle of a transaction, and the changes that it counts are skipped when they come again.
class PgoutputParser {
 public:
  /// `catalog` is used to look up types.
  PgoutputParser(const Subscription& subscription, const Bookmark& start, Session& catalog, Feed& feed)
      : subscription_(subscription), catalog_(catalog), feed_(feed), bookmark_(start) {}

  const Bookmark& bookmark() const { return bookmark_; }

  /// Pushes any block that the message completes. Throws `DecodeError` if it is malformed.
  void parse(std::string_view message);

  /// The server says that it has sent all that committed before this position.
  void note_sent(std::uint64_t lsn);

  /// Pushes the bookmark without changes, with its time raised to this one.
  void push_progress(Timestamp time);

 private:
  void parse_begin(Decoder& in);
  void parse_commit(Decoder& in);
  void parse_relation(Decoder& in);
  void parse_row_change(ChangeKind kind, Decoder& in);
  void parse_truncate(Decoder& in);
  void parse_row(Decoder& in, const Cells& old, Cells& cells) const;
  std::uint32_t base_type_of(std::uint32_t type);

  void add_change(ChangeKind kind);
  void push_block();

  const Subscription& subscription_;
  Session& catalog_;
  Feed& feed_;
  Bookmark bookmark_;

  // These describe the transaction being received. The position is 0 between transactions.
  std::uint64_t commit_lsn_ = 0;
  Timestamp committed_at_{};
  std::uint64_t changes_seen_ = 0;

  std::size_t column_count_ = 0;
  BlockWriter writer_;
  Cells before_;
  Cells after_;
};

}  // namespace millrace::postgres
