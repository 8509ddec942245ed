#include "beam/harness/grpc_link.h"

#include <stdexcept>
#include <thread>
#include <unordered_map>
#include <utility>

#include "beam/portable/stream.h"
#include "millrace/base/mutex.h"
#include "org/apache/beam/model/fn_execution/v1/beam_fn_api.grpc.pb.h"

namespace millrace::harness {

class GrpcLink::DataStream : public portable::Stream<fn_api::Elements, fn_api::Elements> {
 public:
  DataStream(const std::string& endpoint, const std::string& worker_id, Inbox& inbox)
      : Stream(endpoint, worker_id, &fn_api::BeamFnData::Stub::Data), reader_([this, &inbox] { read_into(inbox); }) {}

 private:
  void read_into(Inbox& inbox) {
    for (fn_api::Elements message; read(message);) {
      for (auto& data : *message.mutable_data()) {
        inbox.push(data.instruction_id(), {data.transform_id(), "", std::move(*data.mutable_data()), data.is_last()});
      }
      for (auto& timers : *message.mutable_timers()) {
        inbox.push(timers.instruction_id(), {timers.transform_id(), timers.timer_family_id(),
                                             std::move(*timers.mutable_timers()), timers.is_last()});
      }
    }
    inbox.close();
  }

  std::jthread reader_;
};

class GrpcLink::StateStream : public portable::Stream<fn_api::StateRequest, fn_api::StateResponse> {
 public:
  StateStream(const std::string& endpoint, const std::string& worker_id, Inbox&)
      : Stream(endpoint, worker_id, &fn_api::BeamFnState::Stub::State), reader_([this] { read_replies(); }) {}

  std::future<fn_api::StateResponse> send(fn_api::StateRequest request) {
    std::future<fn_api::StateResponse> reply;
    {
      const detail::Lock lock(mutex_);
      if (ended_) throw std::runtime_error("the runner closed the state stream");
      request.set_id(std::to_string(++requests_));
      reply = awaited_[request.id()].get_future();
    }
    write(request);  // If it fails, so does the reader.
    return reply;
  }

 private:
  void read_replies() {
    for (fn_api::StateResponse reply; read(reply);) {
      const detail::Lock lock(mutex_);
      if (auto awaited = awaited_.extract(reply.id())) awaited.mapped().set_value(std::exchange(reply, {}));
    }
    fn_api::StateResponse closed;
    closed.set_error("the runner closed the state stream");
    const detail::Lock lock(mutex_);
    ended_ = true;
    for (auto& [id, awaited] : awaited_) awaited.set_value(closed);
  }

  detail::Mutex mutex_;
  std::unordered_map<std::string, std::promise<fn_api::StateResponse>> awaited_ MILLRACE_GUARDED_BY(mutex_);
  std::uint64_t requests_ MILLRACE_GUARDED_BY(mutex_) = 0;
  bool ended_ MILLRACE_GUARDED_BY(mutex_) = false;
  std::jthread reader_;
};

GrpcLink::GrpcLink(std::string worker_id) : worker_id_(std::move(worker_id)) {}
GrpcLink::~GrpcLink() { GrpcLink::close(); }

template <class Kind>
Kind& GrpcLink::open(std::map<std::string, std::unique_ptr<Kind>>& streams, const std::string& endpoint) {
  if (closed_) throw std::runtime_error("the worker is stopping");
  if (!streams.contains(endpoint)) streams.emplace(endpoint, std::make_unique<Kind>(endpoint, worker_id_, inbox_));
  return *streams.at(endpoint);
}

GrpcLink::DataStream& GrpcLink::data_stream(const std::string& endpoint) {
  const detail::Lock lock(mutex_);
  return open(data_, endpoint);
}

GrpcLink::StateStream& GrpcLink::state_stream(const std::string& endpoint) {
  const detail::Lock lock(mutex_);
  return open(state_, endpoint);
}

void GrpcLink::close() {
  inbox_.close();
  const detail::Lock lock(mutex_);
  closed_ = true;
  for (const auto& [endpoint, stream] : data_) stream->cancel();
  for (const auto& [endpoint, stream] : state_) stream->cancel();
}

void GrpcLink::listen(const std::string& endpoint) { data_stream(endpoint); }
void GrpcLink::abandon(const std::string& instruction) { inbox_.abandon(instruction); }

Chunk GrpcLink::receive(const std::string& instruction) { return inbox_.pop(instruction); }

void GrpcLink::send(const std::string& endpoint, const fn_api::Elements& elements) {
  if (!data_stream(endpoint).write(elements)) throw std::runtime_error("the runner closed the data stream");
}

std::future<fn_api::StateResponse> GrpcLink::request(const std::string& endpoint, fn_api::StateRequest request) {
  const Inbox::Stall stall(inbox_);
  return state_stream(endpoint).send(std::move(request));
}

fn_api::StateResponse GrpcLink::await(std::future<fn_api::StateResponse> reply) {
  const Inbox::Stall stall(inbox_);
  fn_api::StateResponse response = reply.get();
  if (!response.error().empty()) throw std::runtime_error("the runner's state failed: " + response.error());
  return response;
}

}  // namespace millrace::harness
