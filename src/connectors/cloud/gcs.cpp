#include <absl/time/time.h>
#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/environment.h"
#include "base/process_name.h"
#include "connectors/cloud/checksum.h"
#include "connectors/cloud/google_tokens.h"
#include "connectors/cloud/http.h"
#include "connectors/cloud/object_store.h"
#include "connectors/cloud/retries.h"

// This file speaks Google Cloud Storage's JSON API.
namespace millrace::cloud {
namespace {

using nlohmann::json;

constexpr std::string_view kGoogle = "https://storage.googleapis.com";

std::string find_gcs_endpoint(std::string url) {
  if (url.empty()) url = detail::environment_variable("STORAGE_EMULATOR_HOST");
  while (url.ends_with('/')) url.pop_back();
  if (url.empty()) return std::string(kGoogle);
  return url.find("://") == std::string::npos ? "http://" + url : url;
}

ObjectStore::Object parse_object(const json& object) {
  const json metadata = object.value("metadata", json());
  absl::Time updated = absl::UnixEpoch();
  absl::ParseTime(absl::RFC3339_full, object.value("updated", ""), &updated, nullptr);
  return {object.at("name"), std::stoll(object.value("size", "0")),
          metadata.is_object() ? metadata.value("writer", "") : "", object.value("generation", ""),
          Timestamp(Duration(absl::ToUnixMillis(updated)))};
}

/// What `take` makes of a successful reply. A reply that makes no sense is the fault of the service, or of a proxy.
template <class Take>
auto from_json(const HttpReply& reply, const ObjectName& name, const Take& take) {
  try {
    return take(json::parse(reply.body));
  } catch (const std::exception&) {
    throw FatalError(fmt::format("the reply about {} is not one of Google Cloud Storage's", name.path));
  }
}

struct Page {
  std::vector<ObjectStore::Object> objects{};
  std::string next_token{};
};

Page parse_page(const json& listing) {
  const json items = listing.value("items", json());
  const json prefixes = listing.value("prefixes", json());
  Page page{.next_token = listing.value("nextPageToken", "")};
  page.objects.reserve(items.size() + prefixes.size());
  for (const json& each : items) page.objects.push_back(parse_object(each));
  for (const json& each : prefixes) page.objects.push_back({each});
  return page;
}

std::string message_in(const HttpReply& reply) {
  const json fault = json::parse(reply.body, nullptr, false);
  const json::json_pointer message("/error/message");
  if (fault.is_object() && fault.contains(message) && fault.at(message).is_string()) return fault.at(message);
  // A download's error is a line of plain text.
  constexpr std::size_t kLongest = 500;
  return reply.body.starts_with('<') ? "" : reply.body.substr(0, std::min(reply.body.find('\n'), kLongest));
}

/// Sizes and ranges count the bytes as they are stored, so a reply in another encoding cannot be used.
void require_stored_bytes(HttpReply& reply, const ObjectName& name) {
  const std::string& stored = reply.headers["x-goog-stored-content-encoding"];
  if (stored.empty() || (stored == "gzip") == (reply.headers["content-encoding"] == "gzip")) return;
  throw FatalError(fmt::format(
      "cannot read {}: it did not come as it is stored. A proxy must pass on Accept-Encoding and Content-Encoding",
      name.path));
}

class Gcs final : public ObjectStore {
 public:
  explicit Gcs(const GcsOptions& options)
      : endpoint_(find_gcs_endpoint(options.endpoint_url)),
        billing_project_(options.billing_project),
        tokens_(options.credentials_file, endpoint_ == kGoogle) {}

  std::optional<Object> head(const ObjectName& name) override {
    const HttpReply reply = call("read", name, {"GET", url_of(name)}, 404);
    if (reply.status == 404) return std::nullopt;
    return from_json(reply, name, parse_object);
  }

  void list(const ObjectName& start, const Listing& listing, const std::function<bool(const Object&)>& take) override {
    std::string url = fmt::format("{}/storage/v1/b/{}/o?delimiter=%2F&maxResults={}&prefix={}", endpoint_, start.bucket,
                                  listing.page_size, url_escaped(start.key));
    if (!listing.after.empty()) url += "&startOffset=" + url_escaped(listing.after);
    std::string token;
    do {
      const HttpReply reply =
          call("list", start, {"GET", token.empty() ? url : url + "&pageToken=" + url_escaped(token)});
      const Page page = from_json(reply, start, parse_page);
      if (!std::ranges::all_of(page.objects, take)) return;
      token = page.next_token;
    } while (!token.empty());
  }

  Range read(const ObjectName& name, std::uint64_t offset, std::size_t size) override {
    // Unless it is told that gzip is welcome, it inflates some objects, and ignores the range.
    HttpReply reply = call("read", name,
                           {"GET",
                            url_of(name) + "?alt=media",
                            {fmt::format("Range: bytes={}-{}", offset, offset + size - 1), "Accept-Encoding: gzip"}},
                           416);
    if (reply.status == 416) return {};
    require_stored_bytes(reply, name);
    if (reply.status == 200) reply.body = reply.body.substr(std::min(offset, reply.body.size()), size);
    return {std::move(reply.body), reply.headers["x-goog-generation"]};
  }

  bool put(const ObjectName& name, std::string_view bytes, const std::string& writer) override {
    json described{{"name", name.key}, {"crc32c", checksum_text(absl::ComputeCrc32c(bytes))}};
    if (!writer.empty()) described["metadata"] = {{"writer", writer}};
    const std::string boundary = detail::random_token() + detail::random_token();
    const std::string body = fmt::format(
        "--{0}\r\nContent-Type: application/json\r\n\r\n{1}\r\n--{0}\r\nContent-Type: "
        "application/octet-stream\r\n\r\n{2}\r\n--{0}--\r\n",
        boundary, described.dump(), bytes);
    const std::string url = upload_url(name, "multipart") + (writer.empty() ? "" : "&ifGenerationMatch=0");
    const HttpRequest request{"POST", url, {"Content-Type: multipart/related; boundary=" + boundary}, body};
    return call("write", name, request, writer.empty() ? 200 : 412).status != 412;
  }

  std::unique_ptr<Upload> start_upload(const ObjectName& name) override {
    const std::string described = json{{"name", name.key}}.dump();
    HttpReply reply =
        call("write", name, {"POST", upload_url(name, "resumable"), {"Content-Type: application/json"}, described});
    return std::make_unique<Resumable>(*this, name, reply.headers["location"]);
  }

  void copy(const ObjectName& from, const ObjectName& to, std::int64_t) override {
    const std::string url = fmt::format("{}/rewriteTo/b/{}/o/{}", url_of(from), to.bucket, url_escaped(to.key));
    const auto next_token = [](const json& progress) {
      return progress.value("done", false) ? "" : progress.at("rewriteToken").get<std::string>();
    };
    std::string token;
    do {
      const std::string query = token.empty() ? "" : "?rewriteToken=" + url_escaped(token);
      token =
          from_json(call("write", to, {"POST", url + query, {"Content-Type: application/json"}, "{}"}), to, next_token);
    } while (!token.empty());
  }

  void remove(const ObjectName& name) override { call("remove", name, {"DELETE", url_of(name)}, 404); }

 private:
  /// An upload that is left unfinished expires by itself.
  class Resumable final : public Upload {
   public:
    Resumable(Gcs& store, ObjectName name, std::string url)
        : store_(store), name_(std::move(name)), url_(std::move(url)) {}

    std::size_t parts_at_once() const override { return 1; }
    void add(std::size_t, std::string_view part) override { send(part, false); }
    void finish(std::size_t, std::string_view last_part) override { send(last_part, true); }

   private:
    void send(std::string_view part, bool is_last) {
      constexpr int kIncomplete = 308;
      const std::size_t end = stored_ + part.size();
      checksum_ = absl::ExtendCrc32c(checksum_, part);
      Retries retries("write", name_.path, store_.has_answered_);
      while (true) {
        const std::string range =
            fmt::format("Content-Range: bytes {}-{}/{}", stored_, end - 1, is_last ? std::to_string(end) : "*");
        HttpRequest request{
            "PUT", url_, {range, "Content-Type: application/octet-stream"}, part.substr(part.size() - (end - stored_))};
        if (is_last) request.headers.push_back("X-Goog-Hash: crc32c=" + checksum_text(checksum_));
        HttpReply reply = store_.send("write", name_, request, kIncomplete);
        const std::string& kept = reply.headers["range"];
        if (reply.status != kIncomplete) return;
        if (!kept.empty())
          stored_ = std::clamp<std::size_t>(std::stoull(kept.substr(kept.find('-') + 1)) + 1, stored_, end);
        if (stored_ == end && !is_last) return;
        retries.after_passing(kIncomplete, "it keeps only some of what it is sent");
      }
    }

    Gcs& store_;
    ObjectName name_;
    std::string url_;
    std::size_t stored_ = 0;
    absl::crc32c_t checksum_{0};
  };

  std::string url_of(const ObjectName& name) const {
    return fmt::format("{}/storage/v1/b/{}/o/{}", endpoint_, name.bucket, url_escaped(name.key));
  }
  std::string upload_url(const ObjectName& name, std::string_view type) const {
    return fmt::format("{}/upload/storage/v1/b/{}/o?uploadType={}", endpoint_, name.bucket, type);
  }

  /// Returns a success, or the status that is `expected`.
  HttpReply call(std::string_view action, const ObjectName& name, HttpRequest request, int expected = 200) {
    if (!billing_project_.empty()) {
      request.url += request.url.find('?') == std::string::npos ? "?" : "&";
      request.url += "userProject=" + url_escaped(billing_project_);
    }
    return send(action, name, request, expected);
  }

  /// This form takes a request whose URL is complete.
  HttpReply send(std::string_view action, const ObjectName& name, const HttpRequest& request, int expected) {
    constexpr int kMostRenewals = 2;
    Retries retries(action, name.path, has_answered_);
    for (int renewals = 0;;) {
      HttpRequest authorised = request;
      const std::string token = tokens_.current();
      if (!token.empty()) authorised.headers.push_back("Authorization: Bearer " + token);
      HttpReply reply = send_http(authorised);
      if (reply.status / 100 == 2 || reply.status == expected) {
        has_answered_ = true;
        return reply;
      }
      const bool needs_token = reply.status == 401 || (reply.status == 403 && token.empty());
      if (needs_token && renewals < kMostRenewals && tokens_.renew(token)) {
        ++renewals;
        continue;
      }
      std::string cause = reply.status == 0 ? fmt::format("{} at {}", reply.body, endpoint_) : message_in(reply);
      if (needs_token) cause += fmt::format(" ({})", tokens_.explain_refusal());
      const bool is_object_gone =
          reply.status == 404 && action == "read" && cause.find("bucket does not exist") == std::string::npos;
      if (is_object_gone) retries.blame_object(reply.status, cause);
      retries.after(reply.status, cause);
    }
  }

  std::string endpoint_;
  std::string billing_project_;
  GoogleTokens tokens_;
  std::atomic<bool> has_answered_ = false;
};

}  // namespace

std::unique_ptr<ObjectStore> make_gcs(const GcsOptions& options) { return std::make_unique<Gcs>(options); }

}  // namespace millrace::cloud
