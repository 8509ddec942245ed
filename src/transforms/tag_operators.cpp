#include "transforms/tag_operators.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "millrace/base/byte_size.h"

namespace millrace::detail {
namespace {

class Tag : public stage::Operator {
 public:
  Tag(stage::StepContext context, const stage::Tagger& tagger) : Operator(std::move(context)), tagger_(tagger) {}

  bool wants_ownership() const override { return tagger_.consumes_pairs(); }

  void process(stage::Batch& batch) final {
    if (owns_input() || !wants_ownership()) return consume(batch);
    stage::Batch copy = batch.copy();
    consume(copy);
  }

 protected:
  virtual void consume(stage::Batch& batch) {
    stage::Outlet& tagged = *outputs().front();
    tagged.follow(batch.stamps);
    try {
      tagger_.tag(batch.values, tagged);
    } catch (...) {
      tagged.stop_following();
      throw;
    }
    tagged.stop_following();
  }

 private:
  const stage::Tagger& tagger_;
};

class JoinSide final : public Tag {
 public:
  JoinSide(stage::StepContext context, JoinSides& sides, std::size_t side)
      : Tag(std::move(context), sides.broadcast.tagger(side)),
        broadcast_(sides.broadcast),
        side_(side),
        other_side_(1 - side),
        own_input_(host().watch_input(sides.steps[side_])),
        other_input_(host().watch_input(sides.steps[other_side_])) {}

  // A step is torn down only once all its input has been taken, so what is left of it can go through the grouping.
  void teardown() override { broadcast_.give_up(other_side_); }

 private:
  void consume(stage::Batch& batch) override {
    if (!own_input_ || !other_input_) return Tag::consume(batch);
    const stage::StepInput other = other_input_();
    if (!other.is_complete) {
      broadcast_.copy(side_, batch.values, most_bytes_to_copy(other));
      return Tag::consume(batch);
    }
    broadcast_.give_up(side_);
    if (!table_) table_ = broadcast_.table_of(other_side_, batch.size());
    if (!table_) return Tag::consume(batch);
    probe(batch);
  }

  /// A copy is wasted unless its side ends well before the other, so it may be large only if that is likely.
  std::size_t most_bytes_to_copy(const stage::StepInput& other) const {
    const stage::StepInput own = own_input_();
    if (own.stage == other.stage) return 0;
    const std::size_t most = host().limits().broadcast_bytes;
    return 2 * own.source_size <= other.source_size ? most : std::min<std::size_t>(most, MiB(8).bytes);
  }

  void probe(stage::Batch& batch) {
    hashes_.resize(batch.size());
    candidates_.resize(batch.size());
    const stage::JoinTagger& tagger = broadcast_.tagger(side_);
    tagger.hash_keys(batch.values, hashes_.data());
    table_->probe(hashes_, candidates_.data(), scratch_);
    // This is what the grouping stamps its results with, and it minds no stamp of its input.
    const Stamp stamp{.time = Window().max_timestamp(), .pane = {.timing = Pane::Timing::kOnTime}};
    for (stage::Outlet* output : outputs()) output->set_stamp(stamp);
    tagger.probe(batch.values, candidates_.data(), *outputs()[0], *outputs()[1]);
  }

  JoinBroadcast& broadcast_;
  std::size_t side_;
  std::size_t other_side_;
  std::function<stage::StepInput()> own_input_;
  std::function<stage::StepInput()> other_input_;
  std::shared_ptr<const JoinTable> table_;

  // These are reused from batch to batch.
  std::vector<std::uint64_t> hashes_;
  std::vector<stage::Candidates> candidates_;
  std::vector<std::uint32_t> scratch_;
};

class TagFactory final : public stage::OperatorFactory {
 public:
  explicit TagFactory(std::shared_ptr<const stage::Tagger> tagger) : tagger_(std::move(tagger)) {}

  std::unique_ptr<stage::Operator> create(stage::StepContext context) const override {
    return std::make_unique<Tag>(std::move(context), *tagger_);
  }

 private:
  std::shared_ptr<const stage::Tagger> tagger_;
};

class JoinSideFactory final : public stage::OperatorFactory {
 public:
  JoinSideFactory(std::shared_ptr<JoinSides> sides, std::size_t side) : sides_(std::move(sides)), side_(side) {}

  std::unique_ptr<stage::Operator> create(stage::StepContext context) const override {
    return std::make_unique<JoinSide>(std::move(context), *sides_, side_);
  }

 private:
  std::shared_ptr<JoinSides> sides_;
  std::size_t side_;
};

}  // namespace

std::shared_ptr<const stage::OperatorFactory> make_tag_step(std::shared_ptr<const stage::Tagger> tagger) {
  return std::make_shared<TagFactory>(std::move(tagger));
}

std::shared_ptr<const stage::OperatorFactory> make_join_side_step(std::shared_ptr<JoinSides> sides, std::size_t side) {
  return std::make_shared<JoinSideFactory>(std::move(sides), side);
}

}  // namespace millrace::detail
