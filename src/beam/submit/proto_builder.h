#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "beam/portable/beam.h"
#include "millrace/graph/windowing.h"

namespace millrace::submit {

/// Grows a pipeline in Beam's form, with one environment. Collections are known by their ids.
///
/// Runners find a stream's state by ids. So each is made from a name that the caller gives, and never from a count.
class ProtoBuilder {
 public:
  /// The only coders that a runner sees. It has no cause to rewrite them, nor to decode our bytes as text.
  enum class Form : std::uint8_t { kBytes, kNumber, kPair, kGroup };

  explicit ProtoBuilder(const model::Environment& environment);

  std::string coder(Form form);
  std::string timer_coder(const graph::Windowing& windowing);

  std::string add_collection(const std::string& name, Form form, const graph::Windowing& windowing, bool unbounded);

  /// Adds a transform that the runner executes itself.
  std::string add_primitive(const std::string& name, std::string_view urn, const std::vector<std::string>& inputs,
                            const std::string& output, const std::string& payload = "");

  /// The caller adds any other inputs, and the outputs.
  model::PTransform& add_par_do(const std::string& name, const model::ParDoPayload& payload, const std::string& input);

  std::string add_reshuffle(const std::string& name, const std::string& input);

  /// Adds the launcher's transform that makes a step's input stable.
  std::string add_hold(const std::string& name, const std::string& input, bool is_chained);

  /// Returns a short id for any name, which a runner can store with each timer.
  static std::string id_of(char kind, const std::string& name);

  model::Pipeline finish() && { return std::move(pipeline_); }

 private:
  std::string add_coder(const std::string& name, const std::vector<std::string>& components = {});
  std::string window_coder(const graph::Windowing& windowing);
  std::string add_strategy(const model::WindowingStrategy& strategy);
  model::WindowingStrategy strategy_of(const graph::Windowing& windowing);
  std::string add_collection(const std::string& name, model::PCollection collection);
  model::PTransform& add_transform(const std::string& name, std::string_view urn);
  void require(bool is_used, const std::string& feature);

  model::Pipeline pipeline_;
  model::Components& components_;
  std::map<std::string, std::string> strategy_ids_;
};

}  // namespace millrace::submit
