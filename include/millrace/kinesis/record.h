#pragma once

#include <cstdint>
#include <string>

#include "millrace/base/bytes.h"
#include "millrace/base/time.h"

namespace millrace::kinesis {

/// One record of a stream, or of a KPL aggregate within it.
struct Record {
  Bytes data{};
  std::string partition_key{};  ///< It is empty if the record was put with none.
  std::string sequence_number{};
  std::int64_t sub_sequence_number = 0;  ///< Its place in a KPL aggregate, whose records share a sequence number.
  std::string shard_id{};
  Timestamp arrival_time{};

  friend bool operator==(const Record&, const Record&) = default;
};

}  // namespace millrace::kinesis
