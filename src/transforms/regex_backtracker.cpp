#include "transforms/regex_backtracker.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace millrace::detail {
namespace {

constexpr std::int64_t kMostCredit = 1'000;
constexpr std::int64_t kCostOfGivingUp = 8;

bool has_only_ascii(std::string_view text) {
  unsigned char bits = 0;
  for (const char c : text) bits |= static_cast<unsigned char>(c);
  return bits < 0x80;
}

bool is_word_character(char c) {
  return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

}  // namespace

RegexBacktracker::RegexBacktracker(RegexProgram program)
    : program_(std::move(program)), slots_(program_.slots), credit_(kMostCredit) {}

void RegexBacktracker::start(std::string_view text) {
  constexpr std::int64_t kStepsForEachByte = 6;
  begin_ = text.data();
  end_ = begin_ + text.size();
  credit_ = std::min(credit_ + 1, kMostCredit);
  const bool is_tried = credit_ > 0 && has_only_ascii(text);
  steps_left_ = is_tried ? kStepsForEachByte * (std::ssize(text) + std::ssize(program_.instructions)) : -1;
}

std::optional<bool> RegexBacktracker::match_whole(std::span<std::string_view> groups) {
  if (steps_left_ < 0) return std::nullopt;
  must_reach_end_ = true;
  return match_at(begin_, groups) ? true : failure();
}

std::optional<bool> RegexBacktracker::find(std::size_t from, std::span<std::string_view> groups) {
  if (steps_left_ < 0) return std::nullopt;
  must_reach_end_ = false;
  const bool is_anchored = program_.instructions.front().op == RegexInstruction::Op::kBegin;
  for (const char* at = begin_ + from;; ++at) {
    if (!is_anchored) at = next_start(at);
    if (match_at(at, groups)) return true;
    if (is_anchored || at == end_ || steps_left_ < 0) return failure();
  }
}

std::optional<bool> RegexBacktracker::failure() {
  if (steps_left_ >= 0) return false;
  credit_ -= kCostOfGivingUp;
  return std::nullopt;
}

const char* RegexBacktracker::next_start(const char* at) const {
  if (!program_.first_bytes) return at;
  const ByteSet& first_bytes = *program_.first_bytes;
  while (at != end_ && !first_bytes[static_cast<unsigned char>(*at)]) ++at;
  return at;
}

bool RegexBacktracker::match_at(const char* at, std::span<std::string_view> groups) {
  // Slots need no clearing. Those of a group that may be left out are cleared by the split that leaves it out.
  if (!match_from(program_.instructions.data(), at)) return false;
  slots_[0] = at;
  for (std::size_t index = 0; index < groups.size(); ++index)
    groups[index] = {slots_[2 * index], slots_[(2 * index) + 1]};
  return true;
}

inline const char* RegexBacktracker::end_of_run(const RegexInstruction& run, const char* at, std::size_t most) {
  const std::size_t room = std::min(most, static_cast<std::size_t>(end_ - at));
  const char* end = at + room;
  if (run.only_stop) {
    if (const void* stop = std::memchr(at, *run.only_stop, room)) end = static_cast<const char*>(stop);
  } else {
    end = std::find_if(at, end, [&set = run.set](unsigned char c) { return !set[c]; });
  }
  steps_left_ -= end - at;
  return end;
}

bool RegexBacktracker::match_from(const RegexInstruction* step, const char* at) {
  using enum RegexInstruction::Op;
  if (--steps_left_ < 0) return false;
  for (;; ++step) {
    switch (step->op) {
      case kLiteral:
        for (const char c : step->literal) {
          if (at == end_ || *at != c) return false;
          ++at;
        }
        break;
      case kRun: {
        if (step->gives_back) return match_after_each_length(*step, at);
        const char* const start = std::exchange(at, end_of_run(*step, at, step->most));
        if (std::cmp_less(at - start, step->least)) return false;
        break;
      }
      case kSave:
        slots_[step->slot] = at;
        break;
      case kSplit:
        return match_split(*step, at);
      case kJump:
        step = &program_.instructions[step->target - 1];
        break;
      case kBegin:
        if (at != begin_) return false;
        break;
      case kEnd:
        if (at != end_) return false;
        break;
      case kWordBoundary:
        if (!is_word_boundary(at)) return false;
        break;
      case kMatch:
        slots_[1] = at;
        return !must_reach_end_ || at == end_;
    }
  }
}

bool RegexBacktracker::match_split(const RegexInstruction& split, const char* at) {
  std::array choices{&split + 1, &std::as_const(program_).instructions[split.target]};
  if (split.is_lazy) std::swap(choices[0], choices[1]);
  return std::ranges::any_of(choices, [&](const RegexInstruction* choice) {
    std::ranges::fill(std::span(slots_).subspan(split.slot), nullptr);
    return match_from(choice, at);
  });
}

bool RegexBacktracker::match_after_each_length(const RegexInstruction& run, const char* at) {
  const char* end = end_of_run(run, at, run.is_lazy ? run.least : run.most);
  if (std::cmp_less(end - at, run.least)) return false;
  while (!match_from(&run + 1, end)) {
    if (steps_left_ < 0 || std::cmp_equal(end - at, run.is_lazy ? run.most : run.least)) return false;
    if (run.is_lazy && (end == end_ || !run.set[static_cast<unsigned char>(*end)])) return false;
    end += run.is_lazy ? 1 : -1;
  }
  return true;
}

bool RegexBacktracker::is_word_boundary(const char* at) const {
  return (at != begin_ && is_word_character(at[-1])) != (at != end_ && is_word_character(*at));
}

}  // namespace millrace::detail
