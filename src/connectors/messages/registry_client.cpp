#include "connectors/messages/registry_client.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/substrings.h"
#include "millrace/options/flags.h"

namespace millrace {

void SchemaRegistry::declare(Flags& flags) {
  Flag& address = flags.add("registry", url, "The schema registry's URL");
  if (url.empty()) address.required();
  flags.add("registry_login", login, "USER:PASSWORD for the schema registry, or an API key and its secret").secret();
  flags.add("registry_token", token, "A bearer token for the schema registry").secret();
}

namespace messages {
namespace {

using RegistryJson = nlohmann::json;

/// A registry's error has this code when it is there, and answers that it has no such schema.
constexpr int kSchemaNotFound = 40403;

std::string checked_url(const std::string& url) {
  // These errors do not quote the URL, since it may hold a password.
  if (!url.starts_with("http://") && !url.starts_with("https://"))
    throw std::invalid_argument("the schema registry's URL must start with http:// or https://");
  if (url.find_first_of("@?#, ") != std::string::npos) {
    throw std::invalid_argument(
        "the schema registry's URL must be one address, with no login and no query; give a login as --registry_login");
  }
  return std::string(detail::without_trailing(url, "/"));
}

http::ClientOptions client_options(const SchemaRegistry& registry) {
  constexpr const char* kMediaType = "application/vnd.schemaregistry.v1+json";
  http::ClientOptions options{
      .headers = {{"Accept", fmt::format("{}, application/json", kMediaType)}, {"Content-Type", kMediaType}}};
  if (!registry.login.empty() && !registry.token.empty())
    throw std::invalid_argument("give the schema registry a login or a token, and not both");
  if (!registry.login.empty())
    options.headers.push_back({"Authorization", "Basic " + absl::Base64Escape(registry.login)});
  if (!registry.token.empty()) options.headers.push_back({"Authorization", "Bearer " + registry.token});
  return options;
}

std::string request_body(const SchemaToWrite& schema) {
  RegistryJson body{{"schema", schema.text}, {"schemaType", schema.type}};
  for (const SchemaReference& reference : schema.references)
    body["references"].push_back(
        {{"name", reference.name}, {"subject", reference.subject}, {"version", reference.version}});
  return body.dump(-1, ' ', false, RegistryJson::error_handler_t::replace);
}

std::string subject_path(const std::string& subject) { return "subjects/" + http::escape(subject); }

/// Returns null if the value is no object, or lacks the key.
const RegistryJson& part_of(const RegistryJson& json, const char* key) {
  static const RegistryJson kNull;
  const auto found = json.find(key);
  return found == json.end() ? kNull : *found;
}

}  // namespace

struct RegistryClient::Answer {
  bool is_success() const { return status / 100 == 2; }
  bool has_no_such_schema() const { return status == 404 && part_of(json, "error_code") == kSchemaNotFound; }

  std::string request;
  int status;
  RegistryJson json;
};

RegistryClient::RegistryClient(const SchemaRegistry& registry)
    : url_(checked_url(registry.url)), client_(client_options(registry)) {}

RegistryClient::Answer RegistryClient::call(const std::string& path, const std::string& body) {
  const http::Request request{.method = body.empty() ? "GET" : "POST", .url = url_ + "/" + path, .body = body};
  for (Backoff backoff({.attempts = RetryPolicy::kNoLimit, .longest_delay = std::chrono::seconds(5)});;) {
    std::string cause;
    try {
      const http::Response response = client_.send(request);
      if (response.status != 408 && response.status != 429 && response.status < 500)
        return {http::describe(request), response.status, RegistryJson::parse(response.body, nullptr, false)};
      cause = fmt::format("{} was answered with the status {}", http::describe(request), response.status);
    } catch (const http::TransportError& error) {
      cause = error.what();
    } catch (const std::invalid_argument& error) {
      throw FatalError(fmt::format("the schema registry cannot be called: {}", error.what()));
    }
    warnings_.warn(fmt::format("the job is waiting for the schema registry: {}", cause));
    backoff.wait_or_fail(cause);
  }
}

void RegistryClient::fail(const Answer& answer, std::string_view advice) const {
  std::string cause = fmt::format("the schema registry answered {} with the status {}", answer.request, answer.status);
  const RegistryJson& message = part_of(answer.json, "message");
  if (answer.status == 401 || answer.status == 403) {
    // The answer is not quoted, since it may repeat the credentials.
    advice = "check --registry_login or --registry_token, and what they are allowed to do";
  } else if (message.is_string() && !part_of(answer.json, "error_code").is_null()) {
    cause += fmt::format(" ({:.1000})", message.get_ref<const std::string&>());
  } else {
    advice = "that is not how a registry answers, so check its URL";
  }
  throw FatalError(advice.empty() ? cause : fmt::format("{}; {}", cause, advice));
}

const StoredSchema& RegistryClient::find(const std::string& path) {
  {
    const detail::Lock lock(mutex_);
    if (const auto known = found_.find(path); known != found_.end()) return known->second;
  }
  const Answer answer = fetch_patiently(path);
  if (answer.has_no_such_schema())
    throw std::invalid_argument(fmt::format("the registry at {} does not have it", url_));
  StoredSchema schema = schema_in(answer);
  const detail::Lock lock(mutex_);
  return found_.try_emplace(path, std::move(schema)).first->second;
}

/// A schema that was just registered may not have reached this replica, so a miss is asked about again after a pause.
/// The pauses of all workers overlap, and come seldom, so that a topic of bad messages is not slowed much.
RegistryClient::Answer RegistryClient::fetch_patiently(const std::string& path) {
  constexpr std::chrono::seconds kPause{2};
  constexpr std::chrono::seconds kBetweenPauses{20};
  Answer answer = call(path);
  if (!answer.has_no_such_schema()) return answer;
  SteadyClock::duration rest{};
  {
    const detail::Lock lock(mutex_);
    const SteadyClock::time_point now = SteadyClock::now();
    if (now >= pause_began_at_ + kBetweenPauses) pause_began_at_ = now;
    rest = pause_began_at_ + kPause - now;
  }
  if (rest <= SteadyClock::duration::zero()) return answer;
  Until().sleep_for(rest);
  return call(path);
}

StoredSchema RegistryClient::latest(const std::string& subject) {
  const Answer answer = call(subject_path(subject) + "/versions/latest");
  StoredSchema schema = schema_in(answer);
  schema.id = number_in(answer, "id");
  return schema;
}

std::int32_t RegistryClient::id_for(const SchemaToWrite& schema, SchemaChoice choice) {
  if (choice != SchemaChoice::kRegister) return number_in(look_up(schema), "id");
  const Answer answer = call(subject_path(schema.subject) + "/versions", request_body(schema));
  if (answer.status == 409) {
    fail(answer,
         "the schema is not compatible with the subject's earlier ones; make new fields optional, or write with the "
         "subject's own schema by SchemaChoice::kLatest");
  }
  return number_in(answer, "id");
}

std::int32_t RegistryClient::version_for(const SchemaToWrite& schema, SchemaChoice choice) {
  // Registering does not give the version.
  if (choice == SchemaChoice::kRegister) id_for(schema, choice);
  return number_in(look_up(schema), "version");
}

RegistryClient::Answer RegistryClient::look_up(const SchemaToWrite& schema) {
  Answer answer = call(subject_path(schema.subject), request_body(schema));
  if (answer.status == 404) fail(answer, "register the schema under that subject, or use SchemaChoice::kRegister");
  return answer;
}

std::int32_t RegistryClient::number_in(const Answer& answer, const char* name) const {
  const RegistryJson& number = part_of(answer.json, name);
  if (!answer.is_success() || !number.is_number_unsigned() || number > INT32_MAX) fail(answer);
  return number.get<std::int32_t>();
}

StoredSchema RegistryClient::schema_in(const Answer& answer) {
  const RegistryJson& type = part_of(answer.json, "schemaType");
  StoredSchema schema{.type = type.is_string() ? type.get<std::string>() : "", .text = text_in(answer)};
  std::set<std::string> seen;
  add_references(answer, 0, seen, schema);
  return schema;
}

std::string RegistryClient::text_in(const Answer& answer) const {
  const RegistryJson& text = part_of(answer.json, "schema");
  if (!answer.is_success() || !text.is_string()) fail(answer);
  return text.get<std::string>();
}

void RegistryClient::add_references(const Answer& answer, int depth, std::set<std::string>& seen,
                                    StoredSchema& schema) {
  constexpr int kDeepestReference = 100;
  if (depth > kDeepestReference) throw std::invalid_argument("its references go more than 100 deep");
  for (const RegistryJson& reference : part_of(answer.json, "references")) {
    const RegistryJson& name = part_of(reference, "name");
    const RegistryJson& subject = part_of(reference, "subject");
    const RegistryJson& version = part_of(reference, "version");
    if (!name.is_string() || !subject.is_string() || !version.is_number_integer()) fail(answer);
    if (!seen.insert(name.get<std::string>()).second) continue;
    // Messages outlive the deletion of a version that their schema refers to.
    const Answer referred =
        call(fmt::format("{}/versions/{}?deleted=true", subject_path(subject.get<std::string>()), version.dump()));
    std::string text = text_in(referred);
    add_references(referred, depth + 1, seen, schema);
    schema.references.emplace_back(name.get<std::string>(), std::move(text));
  }
}

}  // namespace messages
}  // namespace millrace
