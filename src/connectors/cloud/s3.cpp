#include <aws/core/utils/HashingUtils.h>
#include <aws/core/utils/stream/PreallocatedStreamBuf.h>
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
#include <istream>
#include <map>
#include <utility>

#include "base/substrings.h"
#include "connectors/aws/settings.h"
#include "connectors/cloud/checksum.h"
#include "connectors/cloud/object_store.h"
#include "connectors/cloud/s3_buckets.h"
#include "fs/concurrent_calls.h"
#include "millrace/base/byte_size.h"
#include "millrace/base/mutex.h"

namespace millrace::cloud {
namespace {

namespace model = Aws::S3::Model;
using Aws::S3::S3Client;

Timestamp time_of(const Aws::Utils::DateTime& time) { return Timestamp(Duration(time.Millis())); }

/// The body of a request, which reads bytes that outlive the request and so needs no copy of them.
class BodyView final : public std::iostream {
 public:
  explicit BodyView(std::string_view bytes)
      : std::iostream(nullptr),
        buffer_(reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data())), bytes.size()) {
    rdbuf(&buffer_);
  }

 private:
  Aws::Utils::Stream::PreallocatedStreamBuf buffer_;
};

class S3 final : public ObjectStore {
 public:
  explicit S3(S3Options options)
      : options_(std::move(options)),
        buckets_(options_),
        checksum_setting_(aws::shared_setting("AWS_REQUEST_CHECKSUM_CALCULATION", "request_checksum_calculation")) {
    if (options_.server_side_encryption.empty() && !options_.kms_key_id.empty())
      options_.server_side_encryption = "aws:kms";
  }

  std::optional<Object> head(const ObjectName& name) override {
    const auto request = request_for<model::HeadObjectRequest>(name);
    const auto reply = buckets_.call("read", name, 404, [&](const S3Client& s3) { return s3.HeadObject(request); });
    if (!reply) return std::nullopt;
    auto metadata = reply->GetMetadata();
    return Object{name.key, reply->GetContentLength(), metadata["writer"], reply->GetETag(),
                  time_of(reply->GetLastModified())};
  }

  void list(const ObjectName& start, const Listing& listing, const std::function<bool(const Object&)>& take) override {
    auto request = request_in<model::ListObjectsV2Request>(start.bucket);
    request.WithDelimiter("/").WithMaxKeys(listing.page_size);
    // A directory bucket lists only whole folders, from their start.
    const bool lists_all = is_directory_bucket(start.bucket);
    request.SetPrefix(lists_all ? std::string(detail::through_last(start.key, '/')) : start.key);
    if (!lists_all && !listing.after.empty()) request.SetStartAfter(listing.after);
    const auto offer = [&](const Object& object) { return !object.key.starts_with(start.key) || take(object); };
    for (bool has_more = true; has_more;) {
      const auto page = buckets_.call("list", start, [&](const S3Client& s3) { return s3.ListObjectsV2(request); });
      for (const model::Object& each : page.GetContents()) {
        if (!offer({each.GetKey(), each.GetSize(), "", each.GetETag(), time_of(each.GetLastModified())})) return;
      }
      for (const model::CommonPrefix& each : page.GetCommonPrefixes()) {
        if (!offer({each.GetPrefix()})) return;
      }
      request.SetContinuationToken(page.GetNextContinuationToken());
      has_more = page.GetIsTruncated();
    }
  }

  Range read(const ObjectName& name, std::uint64_t offset, std::size_t size) override {
    auto request = request_for<model::GetObjectRequest>(name);
    request.SetRange(fmt::format("bytes={}-{}", offset, offset + size - 1));
    auto reply = buckets_.call("read", name, 416, [&](const S3Client& s3) { return s3.GetObject(request); });
    if (!reply) return {};
    Range range{std::string(std::min(size, static_cast<std::size_t>(reply->GetContentLength())), '\0'),
                reply->GetETag()};
    if (reply->GetContentRange().empty() && offset > 0) reply->GetBody().ignore(static_cast<std::streamsize>(offset));
    range.bytes.resize(
        static_cast<std::size_t>(reply->GetBody().read(range.bytes.data(), std::ssize(range.bytes)).gcount()));
    return range;
  }

  bool put(const ObjectName& name, std::string_view bytes, const std::string& writer) override {
    auto request = request_to_create<model::PutObjectRequest>(name);
    if (!writer.empty()) request.WithIfNoneMatch("*").AddMetadata("writer", writer);
    add_checksum(request, bytes);
    const auto send = [&](const S3Client& s3) {
      request.SetBody(std::make_shared<BodyView>(bytes));
      return s3.PutObject(request);
    };
    return buckets_.call("write", name, writer.empty() ? 0 : 412, send).has_value();
  }

  std::unique_ptr<Upload> start_upload(const ObjectName& name) override {
    return std::make_unique<Parts>(*this, name, takes_crc(name.bucket));
  }

  void copy(const ObjectName& from, const ObjectName& to, std::int64_t size) override {
    constexpr std::size_t kPartsAtOnce = 16;
    // One request may copy only 5 GB, and takes long to.
    const std::int64_t part = std::max<std::int64_t>(MiB(64).bytes, size / 9'000);
    const std::string source = from.bucket + "/" + from.key;
    if (size <= part) {
      const auto request = request_to_create<model::CopyObjectRequest>(to).WithCopySource(source);
      buckets_.call("write", to, [&](const S3Client& s3) { return s3.CopyObject(request); });
      return;
    }
    Parts parts(*this, to, false);
    detail::ConcurrentCalls calls(kPartsAtOnce);
    for (std::int64_t offset = 0; offset < size; offset += part) {
      calls.start([&, offset] {
        parts.copy(static_cast<std::size_t>(offset / part), source, offset, std::min(offset + part, size));
      });
    }
    calls.wait();
    parts.complete();
  }

  void remove(const ObjectName& name) override {
    const auto request = request_for<model::DeleteObjectRequest>(name);
    buckets_.call("remove", name, 404, [&](const S3Client& s3) { return s3.DeleteObject(request); });
  }

 private:
  class Parts final : public Upload {
   public:
    Parts(S3& store, ObjectName name, bool has_crcs) : store_(store), name_(std::move(name)) {
      auto request = store_.request_to_create<model::CreateMultipartUploadRequest>(name_);
      if (has_crcs) request.SetChecksumAlgorithm(model::ChecksumAlgorithm::CRC32C);
      const auto send = [&](const S3Client& s3) { return s3.CreateMultipartUpload(request); };
      id_ = store_.buckets_.call("write", name_, send).GetUploadId();
    }
    Parts(const Parts&) = delete;
    Parts& operator=(const Parts&) = delete;
    ~Parts() override {
      if (!is_complete_)
        store_.buckets_.client_for(name_.bucket)->AbortMultipartUpload(about<model::AbortMultipartUploadRequest>());
    }

    std::size_t parts_at_once() const override { return 2; }

    void add(std::size_t index, std::string_view part) override {
      auto request = about<model::UploadPartRequest>().WithPartNumber(number_of(index));
      store_.add_checksum(request, part);
      const auto reply = store_.buckets_.call("write", name_, [&](const S3Client& s3) {
        request.SetBody(std::make_shared<BodyView>(part));
        return s3.UploadPart(request);
      });
      auto completed = model::CompletedPart().WithETag(reply.GetETag());
      if (request.ChecksumCRC32CHasBeenSet()) completed.SetChecksumCRC32C(request.GetChecksumCRC32C());
      note(index, std::move(completed));
    }

    void finish(std::size_t index, std::string_view last_part) override {
      add(index, last_part);
      complete();
    }

    void copy(std::size_t index, const std::string& source, std::int64_t begin, std::int64_t end) {
      auto request = about<model::UploadPartCopyRequest>();
      request.WithPartNumber(number_of(index))
          .WithCopySource(source)
          .WithCopySourceRange(fmt::format("bytes={}-{}", begin, end - 1));
      const auto reply =
          store_.buckets_.call("write", name_, [&](const S3Client& s3) { return s3.UploadPartCopy(request); });
      note(index, model::CompletedPart().WithETag(reply.GetCopyPartResult().GetETag()));
    }

    void complete() {
      model::CompletedMultipartUpload all;
      detail::Lock lock(mutex_);
      for (const auto& [index, part] : parts_) all.AddParts(part);
      lock.unlock();
      const auto request = about<model::CompleteMultipartUploadRequest>().WithMultipartUpload(all);
      const auto send = [&](const S3Client& s3) { return s3.CompleteMultipartUpload(request); };
      // The upload is unknown if an earlier try completed it.
      is_complete_ = store_.buckets_.call("write", name_, 404, send) || store_.head(name_);
      if (!is_complete_) throw FatalError(fmt::format("cannot write {}: its upload was aborted", name_.path));
    }

   private:
    static int number_of(std::size_t index) { return static_cast<int>(index) + 1; }

    template <class Request>
    Request about() const {
      return store_.request_for<Request>(name_).WithUploadId(id_);
    }

    void note(std::size_t index, model::CompletedPart part) {
      part.SetPartNumber(number_of(index));
      const detail::Lock lock(mutex_);
      parts_[index] = std::move(part);
    }

    S3& store_;
    ObjectName name_;
    std::string id_;
    detail::Mutex mutex_;
    std::map<std::size_t, model::CompletedPart> parts_ MILLRACE_GUARDED_BY(mutex_);
    bool is_complete_ = false;
  };

  template <class Request>
  Request request_in(const std::string& bucket) const {
    Request request;
    request.SetBucket(bucket);
    if (options_.requester_pays) request.SetRequestPayer(model::RequestPayer::requester);
    return request;
  }

  template <class Request>
  Request request_for(const ObjectName& name) const {
    return request_in<Request>(name.bucket).WithKey(name.key);
  }

  /// A copy does not inherit its source's encryption, so it too is made by this.
  template <class Request>
  Request request_to_create(const ObjectName& name) const {
    auto request = request_for<Request>(name);
    if (!options_.server_side_encryption.empty())
      request.SetAdditionalCustomHeaderValue("x-amz-server-side-encryption", options_.server_side_encryption);
    if (!options_.kms_key_id.empty()) request.SetSSEKMSKeyId(options_.kms_key_id);
    return request;
  }

  /// CRC32C is far quicker than MD5, but only MD5 is known to every store. Directory buckets do not take MD5.
  bool takes_crc(const std::string& bucket) const {
    if (is_directory_bucket(bucket)) return true;
    return checksum_setting_.empty() ? buckets_.is_aws() : checksum_setting_ == "when_supported";
  }

  /// Besides guarding the bytes, this is required by a bucket with Object Lock.
  template <class Request>
  void add_checksum(Request& request, std::string_view bytes) const {
    using Aws::Utils::HashingUtils;
    if (takes_crc(request.GetBucket())) {
      request.SetChecksumCRC32C(checksum_text(absl::ComputeCrc32c(bytes)));
    } else {
      BodyView body(bytes);
      request.SetContentMD5(HashingUtils::Base64Encode(HashingUtils::CalculateMD5(body)));
    }
  }

  S3Options options_;
  S3Buckets buckets_;
  std::string checksum_setting_;
};

}  // namespace

std::unique_ptr<ObjectStore> make_s3(const S3Options& options) { return std::make_unique<S3>(options); }

}  // namespace millrace::cloud
