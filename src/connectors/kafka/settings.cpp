#include "connectors/kafka/settings.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <stdexcept>

#include "base/loaded_libraries.h"
#include "base/trust_store.h"

namespace millrace::kafka {
namespace {

void set(rd_kafka_conf_t* configuration, const Setting& setting) {
  // Its own message would quote the value.
  const rd_kafka_conf_res_t result =
      rd_kafka_conf_set(configuration, setting.name.c_str(), setting.value.c_str(), nullptr, 0);
  if (result == RD_KAFKA_CONF_UNKNOWN)
    throw std::invalid_argument(fmt::format("librdkafka has no setting named {}", setting.name));
  if (result != RD_KAFKA_CONF_OK)
    throw std::invalid_argument(fmt::format("librdkafka does not take that value for {}", setting.name));
}

/// `prefix` is "ssl" for the brokers, or "https" for an OIDC provider. Returns what `fit_to_this_machine` does.
std::string use_trust_store(rd_kafka_conf_t* configuration, const std::string& prefix) {
  const std::string location = prefix + ".ca.location";
  const std::string pem = prefix + ".ca.pem";
  if (!value_of(configuration, location.c_str()).empty() || !value_of(configuration, pem.c_str()).empty()) return "";
  // An older librdkafka has no such settings for HTTPS.
  if (rd_kafka_conf_set(configuration, location.c_str(), nullptr, nullptr, 0) == RD_KAFKA_CONF_UNKNOWN) return "";

  const detail::TrustStore store = detail::find_trust_store();
  if (!store.folders.empty()) {
    set(configuration, {pem, store.as_pem()});
  } else if (!store.file.empty()) {
    set(configuration, {location, store.file});
  }
  return store.advice();
}

/// librdkafka starts Cyrus SASL with its first client, and that then loads its plugins for good.
void point_sasl_at_its_plugins() {
  if (std::getenv("SASL_PATH") != nullptr) return;  // NOLINT(concurrency-mt-unsafe): we set no variables.
  std::string folder = detail::find_sasl_plugins().string();
  // librdkafka may have been built without that library.
  const auto set_path = reinterpret_cast<int (*)(int, char*)>(dlsym(RTLD_DEFAULT, "sasl_set_path"));
  constexpr int kPathOfPlugins = 0;
  if (set_path != nullptr && !folder.empty()) set_path(kPathOfPlugins, folder.data());
}

}  // namespace

Configuration configure(const Cluster& cluster, const Role& role) {
  if (cluster.brokers.empty()) throw std::invalid_argument("name at least one broker");
  std::vector<Setting> given = cluster.settings;
  given.insert(given.end(), cluster.secret_settings.begin(), cluster.secret_settings.end());
  for (const Setting& setting : given) {
    if (std::ranges::count(role.fixed, setting.name, &Setting::name) != 0)
      throw std::invalid_argument(
          fmt::format("the setting {} is Millrace's own; see the connector's options", setting.name));
  }
  std::vector<Setting> common{{"bootstrap.servers", cluster.brokers}, {"client.id", "millrace"},
                              {"reconnect.backoff.max.ms", "2000"},   {"socket.nagle.disable", "true"},
                              {"enable.metrics.push", "false"},       {"allow.auto.create.topics", "false"}};
  if (cluster.get_token) {
    common.push_back({"security.protocol", "SASL_SSL"});
    common.push_back({"sasl.mechanism", "OAUTHBEARER"});
  }

  Configuration configuration(rd_kafka_conf_new());
  for (const std::vector<Setting>& settings : {common, role.defaults, given, role.fixed}) {
    for (const Setting& setting : settings) set(configuration.get(), setting);
  }
  const bool takes_tokens = value_of(configuration.get(), "sasl.mechanisms") == "OAUTHBEARER" &&
                            value_of(configuration.get(), "security.protocol").starts_with("sasl_") &&
                            value_of(configuration.get(), "sasl.oauthbearer.method") != "oidc";
  if (cluster.get_token && !takes_tokens) {
    throw std::invalid_argument(
        "this cluster logs in with tokens of its own, so leave out the settings security.protocol, sasl.mechanism and "
        "sasl.oauthbearer.method");
  }
  return configuration;
}

std::string value_of(const rd_kafka_conf_t* configuration, const char* name) {
  std::size_t size = 0;
  if (rd_kafka_conf_get(configuration, name, nullptr, &size) != RD_KAFKA_CONF_OK || size == 0) return "";
  std::string value(size, '\0');
  rd_kafka_conf_get(configuration, name, value.data(), &size);
  value.resize(std::min(value.find('\0'), value.size()));
  return value;
}

std::string fit_to_this_machine(rd_kafka_conf_t* configuration) {
  static std::once_flag once;
  std::call_once(once, point_sasl_at_its_plugins);
  if (value_of(configuration, "sasl.oauthbearer.token.endpoint.url").starts_with("https:"))
    use_trust_store(configuration, "https");
  if (!value_of(configuration, "security.protocol").ends_with("ssl")) return "";
  return use_trust_store(configuration, "ssl");
}

}  // namespace millrace::kafka
