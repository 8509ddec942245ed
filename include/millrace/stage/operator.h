#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "millrace/graph/graph.h"
#include "millrace/stage/batch.h"
#include "millrace/stage/host.h"
#include "millrace/stage/outlet.h"

namespace millrace::stage {

/// One step's place in one executor.
struct StepContext {
  const graph::Step& step;
  Host& host;
  std::vector<Outlet*> outputs{};
  bool assigns_windows = false;  ///< The WindowInto before it has left that to it.
};

/// A step as one worker runs it.
class Operator {
 public:
  explicit Operator(StepContext context);
  Operator(const Operator&) = delete;
  Operator& operator=(const Operator&) = delete;
  virtual ~Operator();

  const graph::Step& step() const { return context_.step; }
  Host& host() const { return context_.host; }
  const std::vector<Outlet*>& outputs() const { return context_.outputs; }

  /// Whether it would rather move values than copy them. Only the last consumer of a batch may.
  virtual bool wants_ownership() const { return false; }
  bool owns_input() const { return owns_input_; }
  void grant_ownership() { owns_input_ = true; }

  /// The outlet whose batch it is about to process.
  void note_input(const Outlet& input) { input_ = &input; }

  virtual void setup() {}
  virtual void start_bundle() {}
  virtual void process(Batch& batch) = 0;
  virtual void finish_bundle() {}
  virtual void teardown() {}

  /// For a splittable step, during a call: how much of its restriction is done, in the unit of `work_in`.
  virtual double work_done() const { return 0; }

  /// Ends the job with the exception that is being handled, as the fault of an element that the step had kept from an
  /// earlier batch. `element` may be null.
  [[noreturn]] void fail_for(const ElementType& type, const void* element) const;

 protected:
  /// Null if the places of the present batch's rows are not known.
  const PlaceFinder* place_finder() const { return input_ != nullptr ? input_->place_finder() : nullptr; }

 private:
  StepContext context_;
  const Outlet* input_ = nullptr;
  bool owns_input_ = false;
};

/// The logic of a ParDo step.
class OperatorFactory {
 public:
  virtual ~OperatorFactory() = default;
  virtual std::unique_ptr<Operator> create(StepContext context) const = 0;

  /// Whether its operator can do the work of a WindowInto before it, and gains by that.
  virtual bool can_assign_windows(const Limits&) const { return false; }

  /// For a splittable step: the size of these inputs, or 0 if that is not known.
  virtual double work_in(Values&) const { return 0; }

  /// For a splittable step: cuts the restriction of the only input in two, so that the first has about this fraction of
  /// it, and appends the second. Returns false if it cannot be cut there.
  virtual bool cut_restriction(Values&, double /*fraction*/) const { return false; }
};

/// An operator that calls user code once for each element. It keeps the outputs' stamps in step with the input, and
/// turns an exception into another try, a dead letter or the job's error.
class ElementwiseOperator : public Operator {
 public:
  using Operator::Operator;

  void process(Batch& batch) override;

 protected:
  /// Processes rows that share `stamp()`, advancing `row` to `end`. After an exception, `row` is the one that threw.
  virtual void process_rows(Values& values, std::size_t& row, std::size_t end) = 0;

  /// Whether a row is still intact after its processing threw.
  virtual bool keeps_failed_element() const { return true; }

  /// Whether each row gives one output with the same stamp, which the function never sees.
  virtual bool is_one_for_one() const { return false; }

  /// Whether `process_rows` emits nothing, and instead lists in `selection()` the rows to emit as they are.
  virtual bool only_selects() const { return false; }
  std::vector<std::uint32_t>& selection() { return selection_; }

  /// Whether `process_rows` leaves the outputs with the window and pane that it found.
  virtual bool keeps_output_stamps() const { return false; }

  /// The end of the rows from `row` on that `process_rows` may take at once.
  virtual std::size_t run_end(const Stamps& stamps, std::size_t row) const { return stamps.run_end(row); }

  /// For a step with a failure policy.
  virtual void emit_failure(void* element, const std::string& message);

  /// Ends the job with an error about that row.
  [[noreturn]] void fail(const Values& values, std::size_t row, std::string cause) const;

  const Stamp& stamp() const { return stamp_; }
  void set_stamp(const Stamp& stamp);

  /// A side input, for the window of the element being processed.
  const void* side_input(std::size_t index) const { return side_inputs_[index].get(); }
  void fetch_side_inputs();

 private:
  void process_runs(Batch& batch, std::size_t& row);
  void process_one_for_one(Batch& batch, std::size_t& row);
  void process_traced(Batch& batch, std::size_t& row, const PlaceFinder& find_input);
  std::string place_of(const Values& values, std::size_t row) const;
  void process_guarded(Values& values, std::size_t row);
  std::optional<std::string> attempt(Values& values, std::size_t row);

  Stamp stamp_;
  std::vector<std::uint32_t> selection_;
  std::vector<std::shared_ptr<const void>> side_inputs_;
};

}  // namespace millrace::stage
