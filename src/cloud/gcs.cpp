#include <absl/time/time.h>
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/environment.h"
#include "base/process_name.h"
#include "cloud/google_tokens.h"
#include "cloud/object_store.h"
#include "cloud/retries.h"

// Google Cloud Storage's JSON API.
namespace millrace::cloud {
namespace {

using nlohmann::json;

constexpr std::string_view kGoogle = "https://storage.googleapis.com";

std::string find_gcs_endpoint(std::string url) {
  if (url.empty()) url = detail::environment_variable("STORAGE_EMULATOR_HOST");
  while (url.ends_with('/')) url.pop_back();
  return url.empty() ? std::string(kGoogle) : url.find("://") == std::string::npos ? "http://" + url : url;
}

ObjectStore::Object parse_object(const json& object) {
  const json metadata = object.value("metadata", json());
  absl::Time updated = absl::UnixEpoch();
  absl::ParseTime(absl::RFC3339_full, object.value("updated", ""), &updated, nullptr);
  return {object.at("name"), std::stoll(object.value("size", "0")),
          metadata.is_object() ? metadata.value("writer", "") : "", object.value("generation", ""),
          Timestamp(Duration(absl::ToUnixMillis(updated)))};
}

class Gcs final : public ObjectStore {
 public:
  explicit Gcs(const GcsOptions& options)
      : endpoint_(find_gcs_endpoint(options.endpoint_url)), tokens_(options.credentials_file, endpoint_ == kGoogle) {}

  std::optional<Object> head(const ObjectName& name) override {
    const HttpReply reply = call("read", name, {"GET", url_of(name)}, 404);
    return reply.status == 404 ? std::nullopt : std::optional(parse_object(json::parse(reply.body)));
  }

  void list(const ObjectName& start, int page_size, const std::function<bool(const Object&)>& take) override {
    const std::string url = fmt::format("{}/storage/v1/b/{}/o?delimiter=%2F&maxResults={}&prefix={}", endpoint_,
                                        start.bucket, page_size, url_escaped(start.key));
    std::string token;
    do {
      const json page = json::parse(
          call("list", start, {"GET", token.empty() ? url : url + "&pageToken=" + url_escaped(token)}).body);
      if (!std::ranges::all_of(page.value("items", json()),
                               [&](const json& each) { return take(parse_object(each)); }) ||
          !std::ranges::all_of(page.value("prefixes", json()), [&](const json& each) { return take({each}); }))
        return;
      token = page.value("nextPageToken", "");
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
    if (reply.status == 200) reply.body = reply.body.substr(std::min(offset, reply.body.size()), size);
    return {std::move(reply.body), reply.headers["x-goog-generation"]};
  }

  bool put(const ObjectName& name, std::string_view bytes, const std::string& writer) override {
    json described{{"name", name.key}};
    if (!writer.empty()) described["metadata"] = {{"writer", writer}};
    const std::string boundary = detail::random_token() + detail::random_token();
    const std::string body = fmt::format(
        "--{0}\r\nContent-Type: application/json\r\n\r\n{1}\r\n--{0}\r\nContent-Type: "
        "application/octet-stream\r\n\r\n{2}\r\n--{0}--\r\n",
        boundary, described.dump(), bytes);
    const std::string url = upload_url(name, "multipart") + (writer.empty() ? "" : "&ifGenerationMatch=0");
    return call("write", name, {"POST", url, {"Content-Type: multipart/related; boundary=" + boundary}, body}, 412)
               .status != 412;
  }

  std::unique_ptr<Upload> start_upload(const ObjectName& name) override {
    const std::string described = json{{"name", name.key}}.dump();
    HttpReply reply =
        call("write", name, {"POST", upload_url(name, "resumable"), {"Content-Type: application/json"}, described});
    return std::make_unique<Resumable>(*this, name, reply.headers["location"]);
  }

  void copy(const ObjectName& from, const ObjectName& to, std::int64_t) override {
    const std::string url = fmt::format("{}/rewriteTo/b/{}/o/{}", url_of(from), to.bucket, url_escaped(to.key));
    for (std::string query;;) {
      const json progress =
          json::parse(call("write", to, {"POST", url + query, {"Content-Type: application/json"}, "{}"}).body);
      if (progress.value("done", false)) return;
      query = "?rewriteToken=" + url_escaped(progress.at("rewriteToken").get<std::string>());
    }
  }

  void remove(const ObjectName& name) override { call("remove", name, {"DELETE", url_of(name)}, 404); }

 private:
  /// One that is left unfinished expires by itself.
  class Resumable final : public Upload {
   public:
    Resumable(Gcs& store, ObjectName name, std::string url)
        : store_(store), name_(std::move(name)), url_(std::move(url)) {}

    void add(std::string_view part, bool is_last) override {
      constexpr int kIncomplete = 308;
      const std::size_t end = stored_ + part.size();
      for (Retries retries("write", name_.path, store_.has_answered_);;
           retries.after(503, "it keeps only some of what it is sent")) {
        const std::string range =
            fmt::format("Content-Range: bytes {}-{}/{}", stored_, end - 1, is_last ? std::to_string(end) : "*");
        HttpReply reply = store_.call("write", name_,
                                      {"PUT",
                                       url_,
                                       {range, "Content-Type: application/octet-stream"},
                                       part.substr(part.size() - (end - stored_))},
                                      kIncomplete);
        const std::string& kept = reply.headers["range"];
        if (reply.status != kIncomplete) return;
        if (!kept.empty())
          stored_ = std::clamp<std::size_t>(std::stoull(kept.substr(kept.find('-') + 1)) + 1, stored_, end);
        if (stored_ == end && !is_last) return;
      }
    }

   private:
    Gcs& store_;
    ObjectName name_;
    std::string url_;
    std::size_t stored_ = 0;
  };

  std::string url_of(const ObjectName& name) const {
    return fmt::format("{}/storage/v1/b/{}/o/{}", endpoint_, name.bucket, url_escaped(name.key));
  }
  std::string upload_url(const ObjectName& name, std::string_view type) const {
    return fmt::format("{}/upload/storage/v1/b/{}/o?uploadType={}", endpoint_, name.bucket, type);
  }

  /// Returns a success, or the status that is `expected`.
  HttpReply call(std::string_view action, const ObjectName& name, const HttpRequest& request, int expected = 200) {
    for (Retries retries(action, name.path, has_answered_);;) {
      HttpRequest authorised = request;
      const std::string token = tokens_.current();
      if (!token.empty()) authorised.headers.push_back("Authorization: Bearer " + token);
      HttpReply reply = send_http(authorised);
      if (reply.status / 100 == 2 || reply.status == expected) return has_answered_ = true, reply;
      const json fault = json::parse(reply.body, nullptr, false);
      std::string cause = reply.status == 0 ? fmt::format("{} at {}", reply.body, endpoint_) : "";
      if (const json::json_pointer message("/error/message"); fault.is_object() && fault.contains(message))
        cause = fault.at(message);
      if (token.empty() && (reply.status == 401 || reply.status == 403)) cause += " (no Google credentials were found)";
      retries.after(reply.status, cause);
    }
  }

  std::string endpoint_;
  GoogleTokens tokens_;
  std::atomic<bool> has_answered_ = false;
};

}  // namespace

std::unique_ptr<ObjectStore> make_gcs(const GcsOptions& options) { return std::make_unique<Gcs>(options); }

}  // namespace millrace::cloud
