#pragma once

#include <grpcpp/support/sync_stream.h>

#include <memory>
#include <string>

#include "beam/portable/rpc.h"
#include "millrace/base/mutex.h"

namespace millrace::portable {

/// A two-way stream to a runner. One thread reads; any may write or cancel.
template <class Out, class In>
class Stream {
 public:
  using Call = grpc::ClientReaderWriter<Out, In>;

  template <class Stub>
  Stream(const std::string& endpoint, const std::string& worker_id,
         std::unique_ptr<Call> (Stub::*method)(grpc::ClientContext*))
      : channel_(open_channel(endpoint)),
        context_(worker_context(worker_id)),
        call_((Stub(channel_).*method)(context_.get())) {}

  const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }

  /// Each returns false once the stream has ended.
  bool read(In& message) { return call_->Read(&message); }
  bool write(const Out& message) {
    const detail::Lock lock(write_mutex_);
    return call_->Write(message);
  }

  /// Says that no more will be written.
  void finish_writing() {
    const detail::Lock lock(write_mutex_);
    call_->WritesDone();
  }

  void cancel() { context_->TryCancel(); }

 private:
  std::shared_ptr<grpc::Channel> channel_;
  std::unique_ptr<grpc::ClientContext> context_;
  std::unique_ptr<Call> call_;
  detail::Mutex write_mutex_;  // It guards the writing half of `call_`. gRPC allows one read beside one write.
};

}  // namespace millrace::portable
