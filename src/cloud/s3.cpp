#include <aws/core/auth/AWSCredentialsProviderChain.h>
#include <aws/core/client/RetryStrategy.h>
#include <aws/core/utils/StringUtils.h>
#include <aws/s3/S3Client.h>
#include <aws/s3/model/AbortMultipartUploadRequest.h>
#include <aws/s3/model/CompleteMultipartUploadRequest.h>
#include <aws/s3/model/CopyObjectRequest.h>
#include <aws/s3/model/CreateMultipartUploadRequest.h>
#include <aws/s3/model/DeleteObjectRequest.h>
#include <aws/s3/model/GetObjectRequest.h>
#include <aws/s3/model/HeadObjectRequest.h>
#include <aws/s3/model/ListObjectsV2Request.h>
#include <aws/s3/model/PutObjectRequest.h>
#include <aws/s3/model/UploadPartCopyRequest.h>
#include <aws/s3/model/UploadPartRequest.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <sstream>
#include <utility>

#include "aws/endpoint.h"
#include "aws/interruptible_client.h"
#include "aws/sdk.h"
#include "base/environment.h"
#include "cloud/object_store.h"
#include "cloud/retries.h"
#include "millrace/base/byte_size.h"

namespace millrace::cloud {
namespace {

namespace model = Aws::S3::Model;
using Aws::S3::S3Client;

template <class Request>
Request request_for(const ObjectName& name) {
  Request request;
  request.SetBucket(name.bucket);
  request.SetKey(name.key);
  return request;
}

Timestamp time_of(const Aws::Utils::DateTime& time) { return Timestamp(Duration(time.Millis())); }

class S3 final : public ObjectStore {
 public:
  explicit S3(S3Options options) : options_(std::move(options)) {
    for (const char* name : {"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}) {
      if (options_.endpoint_url.empty()) options_.endpoint_url = detail::environment_variable(name);
    }
    if (options_.region.empty()) options_.region = aws::configured_region();
    keys_ = std::make_shared<Aws::Auth::SimpleAWSCredentialsProvider>(
        options_.access_key_id, options_.secret_access_key, options_.session_token);
    if (options_.access_key_id.empty()) keys_ = std::make_shared<Aws::Auth::DefaultAWSCredentialsProviderChain>();
    is_anonymous_ = keys_->GetAWSCredentials().IsEmpty();
    // The chain would otherwise search again for every request.
    if (is_anonymous_) keys_ = std::make_shared<Aws::Auth::AnonymousAWSCredentialsProvider>();
  }

  std::optional<Object> head(const ObjectName& name) override {
    auto reply = call("read", name, 404,
                      [&](const S3Client& s3) { return s3.HeadObject(request_for<model::HeadObjectRequest>(name)); });
    if (!reply) return std::nullopt;
    auto metadata = reply->GetMetadata();
    return Object{name.key, reply->GetContentLength(), metadata["writer"], reply->GetETag(),
                  time_of(reply->GetLastModified())};
  }

  void list(const ObjectName& start, int page_size, const std::function<bool(const Object&)>& take) override {
    model::ListObjectsV2Request request;
    request.WithBucket(start.bucket).WithPrefix(start.key).WithDelimiter("/").WithMaxKeys(page_size);
    for (bool has_more = true; has_more;) {
      const auto page = call("list", start, [&](const S3Client& s3) { return s3.ListObjectsV2(request); });
      if (!std::ranges::all_of(page.GetContents(),
                               [&](const auto& each) {
                                 return take({each.GetKey(), each.GetSize(), "", each.GetETag(),
                                              time_of(each.GetLastModified())});
                               }) ||
          !std::ranges::all_of(page.GetCommonPrefixes(), [&](const auto& each) { return take({each.GetPrefix()}); }))
        return;
      request.SetContinuationToken(page.GetNextContinuationToken());
      has_more = page.GetIsTruncated();
    }
  }

  Range read(const ObjectName& name, std::uint64_t offset, std::size_t size) override {
    auto request = request_for<model::GetObjectRequest>(name);
    request.SetRange(fmt::format("bytes={}-{}", offset, offset + size - 1));
    auto reply = call("read", name, 416, [&](const S3Client& s3) { return s3.GetObject(request); });
    if (!reply) return {};
    Range range{std::string(std::min(size, static_cast<std::size_t>(reply->GetContentLength())), '\0'),
                reply->GetETag()};
    if (reply->GetContentRange().empty() && offset > 0) reply->GetBody().ignore(static_cast<std::streamsize>(offset));
    range.bytes.resize(
        static_cast<std::size_t>(reply->GetBody().read(range.bytes.data(), std::ssize(range.bytes)).gcount()));
    return range;
  }

  bool put(const ObjectName& name, std::string_view bytes, const std::string& writer) override {
    auto request = request_for<model::PutObjectRequest>(name);
    if (!writer.empty()) request.WithIfNoneMatch("*").AddMetadata("writer", writer);
    return call("write", name, 412,
                [&](const S3Client& s3) {
                  request.SetBody(std::make_shared<std::stringstream>(std::string(bytes)));
                  return s3.PutObject(request);
                })
        .has_value();
  }

  std::unique_ptr<Upload> start_upload(const ObjectName& name) override { return std::make_unique<Parts>(*this, name); }

  void copy(const ObjectName& from, const ObjectName& to, std::int64_t size) override {
    // One request may copy only 5 GB, and takes long to.
    const std::int64_t part = std::max<std::int64_t>(MiB(64).bytes, size / 9'000);
    const std::string source = from.bucket + "/" + from.key;
    if (size <= part)
      return void(call("write", to, [&](const S3Client& s3) {
        return s3.CopyObject(request_for<model::CopyObjectRequest>(to).WithCopySource(source));
      }));
    Parts parts(*this, to);
    for (std::int64_t offset = 0; offset < size; offset += part)
      parts.copy(source, offset, std::min(offset + part, size), offset + part >= size);
  }

  void remove(const ObjectName& name) override {
    call("remove", name, 404,
         [&](const S3Client& s3) { return s3.DeleteObject(request_for<model::DeleteObjectRequest>(name)); });
  }

 private:
  class Parts final : public Upload {
   public:
    Parts(S3& store, ObjectName name)
        : store_(store),
          name_(std::move(name)),
          id_(store
                  .call("write", name_,
                        [this](const S3Client& s3) {
                          return s3.CreateMultipartUpload(request_for<model::CreateMultipartUploadRequest>(name_));
                        })
                  .GetUploadId()) {}
    Parts(const Parts&) = delete;
    Parts& operator=(const Parts&) = delete;
    ~Parts() override {
      if (!is_complete_)
        store_.client_for(name_.bucket)->AbortMultipartUpload(about<model::AbortMultipartUploadRequest>());
    }

    void add(std::string_view part, bool is_last) override {
      const auto reply = store_.call("write", name_, [&](const S3Client& s3) {
        auto request = about<model::UploadPartRequest>().WithPartNumber(next_number());
        request.SetBody(std::make_shared<std::stringstream>(std::string(part)));
        return s3.UploadPart(request);
      });
      note(reply.GetETag(), is_last);
    }

    void copy(const std::string& source, std::int64_t begin, std::int64_t end, bool is_last) {
      auto request = about<model::UploadPartCopyRequest>();
      request.WithPartNumber(next_number())
          .WithCopySource(source)
          .WithCopySourceRange(fmt::format("bytes={}-{}", begin, end - 1));
      note(store_.call("write", name_, [&](const S3Client& s3) { return s3.UploadPartCopy(request); })
               .GetCopyPartResult()
               .GetETag(),
           is_last);
    }

   private:
    template <class Request>
    Request about() const {
      return request_for<Request>(name_).WithUploadId(id_);
    }

    int next_number() const { return static_cast<int>(parts_.GetParts().size()) + 1; }

    void note(const std::string& tag, bool is_last) {
      parts_.AddParts(model::CompletedPart().WithETag(tag).WithPartNumber(next_number()));
      if (!is_last) return;
      const auto request = about<model::CompleteMultipartUploadRequest>().WithMultipartUpload(parts_);
      // The upload is unknown if an earlier try completed it.
      is_complete_ =
          store_.call("write", name_, 404, [&](const S3Client& s3) { return s3.CompleteMultipartUpload(request); }) ||
          store_.head(name_);
      if (!is_complete_) throw FatalError(fmt::format("cannot write {}: its upload was aborted", name_.path));
    }

    S3& store_;
    ObjectName name_;
    std::string id_;
    model::CompletedMultipartUpload parts_;
    bool is_complete_ = false;
  };

  template <class Send>
  using ResultOf =
      std::remove_cvref_t<decltype(std::declval<const Send&>()(std::declval<const S3Client&>()).GetResult())>;

  /// Empty for the status that is `expected`.
  template <class Send>
  std::optional<ResultOf<Send>> call(std::string_view action, const ObjectName& name, int expected, const Send& send) {
    for (Retries retries(action, name.path, has_answered_);;) {
      auto outcome = send(*client_for(name.bucket));
      if (outcome.IsSuccess()) return has_answered_ = true, outcome.GetResultWithOwnership();
      if (static_cast<int>(outcome.GetError().GetResponseCode()) == expected) {
        has_answered_ = true;
        return std::nullopt;
      }
      recover(outcome.GetError(), name, retries);
    }
  }

  template <class Send>
  ResultOf<Send> call(std::string_view action, const ObjectName& name, const Send& send) {
    return call(action, name, 0, send).value();  // NOLINT(bugprone-unchecked-optional-access): no status is 0.
  }

  void recover(const Aws::S3::S3Error& error, const ObjectName& name, Retries& retries) {
    const int status = static_cast<int>(error.GetResponseCode());
    if (const auto region = error.GetResponseHeaders().find("x-amz-bucket-region");
        region != error.GetResponseHeaders().end()) {
      const std::scoped_lock lock(mutex_);
      if (Bucket& bucket = buckets_[name.bucket]; bucket.region != region->second) {
        bucket = {region->second};
        return retries.after(503, "the bucket is in another region");
      }
    }
    // The SDK puts a note of its own before a message whose code it does not know.
    std::string cause = error.GetMessage().substr(0, error.GetMessage().find('\n'));
    if (const std::size_t start = cause.find(" Message: "); start != std::string::npos)
      cause.erase(0, start + sizeof " Message:");
    cause = fmt::format("{} {}", error.GetExceptionName(), cause);
    if (status == 403)
      cause +=
          is_anonymous_ ? " (no AWS credentials were found)" : " (the credentials are wrong, or lack the permission)";
    retries.after(status > 0 && error.ShouldRetry() && status != 403 ? 503 : status, cause);
  }

  std::shared_ptr<const S3Client> client_for(const std::string& name) {
    const std::scoped_lock lock(mutex_);
    Bucket& bucket = buckets_.try_emplace(name, Bucket{options_.region}).first->second;
    if (bucket.client) return bucket.client;
    Aws::S3::S3ClientConfiguration configuration(Aws::Client::ClientConfigurationInitValues{.shouldDisableIMDS = true});
    const aws::Endpoint endpoint = aws::find_endpoint("s3", options_.endpoint_url, bucket.region);
    aws::configure_connections(endpoint, configuration);
    configuration.requestTimeoutMs = 60'000;
    configuration.appId = aws::InterruptibleClient::kAppId;
    configuration.retryStrategy = std::make_shared<Aws::Client::StandardRetryStrategy>(1);
    // Many stand-ins know neither of these.
    configuration.useVirtualAddressing = options_.endpoint_url.empty();
    configuration.checksumConfig.requestChecksumCalculation = Aws::Client::RequestChecksumCalculation::WHEN_REQUIRED;
    if (!options_.endpoint_url.empty()) configuration.endpointOverride = endpoint.url;
    return bucket.client = std::make_shared<const S3Client>(keys_, nullptr, configuration);
  }

  struct Bucket {
    std::string region;
    std::shared_ptr<const S3Client> client{};
  };

  std::shared_ptr<const void> sdk_ = aws::hold_sdk();
  S3Options options_;
  std::shared_ptr<Aws::Auth::AWSCredentialsProvider> keys_;
  bool is_anonymous_ = false;
  std::atomic<bool> has_answered_ = false;
  std::mutex mutex_;
  std::map<std::string, Bucket> buckets_;
};

}  // namespace

std::unique_ptr<ObjectStore> make_s3(const S3Options& options) { return std::make_unique<S3>(options); }

}  // namespace millrace::cloud
