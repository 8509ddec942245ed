#pragma once

#include <curl/curl.h>

#include <array>
#include <memory>
#include <optional>
#include <string>

#include "base/trust_store.h"
#include "connectors/http/connection_pool.h"
#include "connectors/http/request.h"

namespace millrace::http::internal {

/// One of libcurl's easy handles, which makes one call after another. Only the client's thread uses it.
class Transfer {
 public:
  Transfer(const ClientOptions& options, const ConnectionPool& pool);
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;

  static Transfer& of(CURL* handle);
  CURL* get() const { return handle_.get(); }

  /// Takes a call, and sets the handle up for it. If it throws, the call is still to be failed with `abandon`.
  void begin(Call call);
  bool is_making(std::uint64_t call_id) const { return is_busy() && call_.id == call_id; }
  bool is_busy() const { return call_.handler != nullptr; }

  /// Each of these tells the call's handler, and leaves the transfer free.
  void finish(CURLcode result);
  void abandon(std::string_view cause);

 private:
  void set_method_and_body();
  void set_headers();
  void add_header(const std::string& line);
  void set_trust_store();
  std::string explain(CURLcode result) const;
  static std::size_t receive(char* bytes, std::size_t, std::size_t count, void* self);

  const ClientOptions& options_;
  Call call_;
  std::string body_;
  std::optional<detail::TrustStore> trusted_;  ///< It is found at the first call that uses TLS.
  std::array<char, CURL_ERROR_SIZE> details_{};
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, void (*)(CURL*)> handle_{curl_easy_init(), curl_easy_cleanup};
};

}  // namespace millrace::http::internal
