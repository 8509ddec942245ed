#pragma once

#include <functional>
#include <map>
#include <string>

#include "beam/portable/beam.h"
#include "millrace/coders/byte_stream.h"
#include "millrace/graph/graph.h"
#include "millrace/options/pipeline_options.h"
#include "millrace/stage/values.h"

namespace millrace::portable {

/// A translated pipeline has a placeholder with this URN for each foreign step. Its payload is the step's number.
inline constexpr std::string_view kPlaceholderUrn = "millrace:transform:placeholder:v1";

/// A job whose placeholders are being replaced.
struct UnexpandedJob {
  const graph::Graph& graph;
  const PipelineOptions& options;
  model::Pipeline& pipeline;
  std::map<std::string, std::string>& artifacts;  ///< The files to stage, by the paths that the pipeline gives them.
};

}  // namespace millrace::portable

namespace millrace::stage {

/// The other side of a `graph::Foreign` step. Elements cross to it one at a time, in one of Beam's standard coders.
/// A runner or the other SDK may rewrite that coder, so a worker asks for conversions to the one that it is given.
class ForeignTransform {
 public:
  using AppendElement = std::function<void(Decoder& in, Values& to)>;
  using WriteElement = std::function<void(const void* element, Encoder& out)>;

  virtual ~ForeignTransform() = default;

  /// Returns what reads the step's output. Throws if its type does not fit the coder.
  virtual AppendElement reader(const model::Coder& coder) const = 0;

  /// Returns what writes the step's input. Throws if its type does not fit the coder.
  virtual WriteElement writer(const model::Coder& coder) const = 0;

  /// Puts the real transforms in the place of the one that has this id. Only the submitter calls it.
  virtual void replace(const std::string& placeholder, const graph::Step& step, portable::UnexpandedJob& job) const = 0;
};

}  // namespace millrace::stage
