#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "connectors/postgres/session.h"
#include "millrace/coders/byte_stream.h"
#include "millrace/postgres/blocks.h"

namespace millrace::postgres {

/// Gathers records into blocks, which `BlockReader` reads.
///
/// A block's columns are each a sized name and a type's OID. A record is the byte of its `ChangeKind`, and then the
/// rows that this kind has. A value is a varint, which is 0 for null and otherwise one more than the size of the text
/// after it.
class BlockWriter {
 public:
  /// The block must be empty.
  void set_columns(const std::vector<Column>& columns);

  void start_record(ChangeKind kind) { records_.put_byte(static_cast<std::uint8_t>(kind)); }
  void add_row(const Cells& cells);

  bool is_empty() const { return records_.size() == 0; }
  bool is_full() const { return records_.size() >= kBlockBytes; }

  /// Returns the block, and starts another with the same columns.
  RowBlock take();

 private:
  static constexpr std::size_t kBlockBytes = std::size_t{64} << 10U;

  Encoder columns_;
  Encoder records_;
};

/// Formats a position in the server's log as the server does, such as 0/16B3748.
std::string format_lsn(std::uint64_t lsn);

}  // namespace millrace::postgres
