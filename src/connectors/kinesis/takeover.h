#pragma once

#include <functional>
#include <optional>

#include "connectors/kinesis/lease_table.h"
#include "millrace/kinesis/options.h"

// What comes before a table's rows are taken.
namespace millrace::kinesis {

/// Refuses rows that are for another stream than `identity`. KCL's do not name theirs, so Kinesis is asked about them.
void require_rows_of_stream(const LeaseRows& rows, const std::string& identity, const StreamOptions& options,
                            LeaseTable& table, StreamApi& api, const Until& until);

/// Where Spark keeps its table unless it is given a region, wherever the stream is.
inline constexpr const char* kRegionOfSpark = "us-east-1";

/// Refuses to begin an application in `table` if `namesake`, in Spark's region, may hold its positions.
void require_no_namesake(const LeaseTable& table, LeaseTable& namesake, const StreamSummary& stream, StreamApi& api,
                         const Until& until);

/// Stands by until no one is renewing the leases. Returns the first row as it then is, unless that has gone, or
/// another of the job's processes has taken it under their common name, `owner`. It calls `on_standby` if it must wait.
std::optional<LeaseRow> await_abandonment(const LeaseRows& rows, const std::string& owner, Duration failover_time,
                                          LeaseTable& table, const std::function<void()>& on_standby,
                                          const Until& until);

}  // namespace millrace::kinesis
