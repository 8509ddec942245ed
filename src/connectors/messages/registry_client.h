#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "millrace/base/retry.h"
#include "millrace/http.h"
#include "millrace/messages/schema_registry.h"

namespace millrace::messages {

struct StoredSchema {
  std::int32_t id = 0;  ///< Only the latest schema of a subject is given its id.
  std::string type{};   ///< It is "AVRO", "PROTOBUF" or "JSON", or is empty if the registry does not say.
  std::string text{};

  /// The name and text of each schema that it refers to, however indirectly. Each follows those that it refers to.
  std::vector<std::pair<std::string, std::string>> references{};
};

/// One version of a subject, and the name by which another schema refers to it.
struct SchemaReference {
  std::string name;
  std::string subject;
  std::int32_t version;
};

struct SchemaToWrite {
  std::string subject;
  std::string type;
  std::string text;
  std::vector<SchemaReference> references{};
};

/// Calls a registry that has Confluent's interface. While that is down, a call waits, says so in the log, and can be
/// interrupted. Any fault that is not a message's own is a `FatalError`, so no good message is taken for a bad one.
/// Thread-safe.
class RegistryClient {
 public:
  /// Throws `std::invalid_argument` for settings that are not valid. It makes no call.
  explicit RegistryClient(const SchemaRegistry& registry);

  /// `path` is "schemas/ids/N" or "schemas/guids/G". Throws `std::invalid_argument` if the registry has no such schema.
  const StoredSchema& find(const std::string& path);

  StoredSchema latest(const std::string& subject);

  // The first returns the schema's id. The second returns its version in its subject, for others to refer to.
  std::int32_t id_for(const SchemaToWrite& schema, SchemaChoice choice);
  std::int32_t version_for(const SchemaToWrite& schema, SchemaChoice choice);

 private:
  struct Answer;

  Answer call(const std::string& path, const std::string& body = "");
  [[noreturn]] void fail(const Answer& answer, std::string_view advice = "") const;

  Answer fetch_patiently(const std::string& path);
  Answer look_up(const SchemaToWrite& schema);
  std::int32_t number_in(const Answer& answer, const char* name) const;
  std::string text_in(const Answer& answer) const;
  StoredSchema schema_in(const Answer& answer);
  void add_references(const Answer& answer, int depth, std::set<std::string>& seen, StoredSchema& schema);

  std::string url_;  // It has no slash at its end.
  http::Client client_;
  RetryWarnings warnings_;

  detail::Mutex mutex_;
  std::map<std::string, StoredSchema> found_ MILLRACE_GUARDED_BY(mutex_);
  SteadyClock::time_point pause_began_at_ MILLRACE_GUARDED_BY(mutex_) = SteadyClock::time_point::min();
};

}  // namespace millrace::messages
