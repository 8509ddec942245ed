#pragma once

#include <string>
#include <vector>

#include "connectors/kafka/handles.h"
#include "millrace/kafka.h"

// These functions turn a cluster's settings into librdkafka's configuration.
namespace millrace::kafka {

using Configuration = Owned<rd_kafka_conf_t, rd_kafka_conf_destroy>;

/// What a client is for.
struct Role {
  rd_kafka_type_t type;
  std::vector<Setting> defaults{};  ///< The user's settings replace these.
  std::vector<Setting> fixed{};     ///< They may not change these.
  void (*on_delivery)(rd_kafka_t*, const rd_kafka_message_t*, void*) = nullptr;
};

/// Throws `std::invalid_argument`. It connects to nothing, and reads no file.
Configuration configure(const Cluster& cluster, const Role& role);

/// It is empty if the setting has no value.
std::string value_of(const rd_kafka_conf_t* configuration, const char* name);

/// Points the libraries at this machine's certificates and Kerberos plugin, unless the user has. Returns advice for an
/// error about a broker's certificate, if it chose what is trusted. Throws `FatalError`.
std::string fit_to_this_machine(rd_kafka_conf_t* configuration);

}  // namespace millrace::kafka
