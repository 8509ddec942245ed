#pragma once

#include <string>

#include "millrace/kafka.h"

namespace millrace::kafka {

/// Adds the steps of `KafkaIO::write(...).exactly_once()`.
PDone write_exactly_once(const PCollection<Record>& records, const Cluster& cluster, const std::string& topic,
                         const ExactlyOnceOptions& options);

}  // namespace millrace::kafka
