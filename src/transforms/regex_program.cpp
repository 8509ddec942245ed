#include "transforms/regex_program.h"

#include <algorithm>
#include <charconv>
#include <span>
#include <utility>

namespace millrace::detail {
namespace {

using RegexOp = RegexInstruction::Op;
using RegexCode = std::vector<RegexInstruction>;

/// Turns a pattern into instructions whose targets count from themselves, so that pieces of code can be joined. Each
/// `parse` function returns false at anything that is not simple.
class RegexParser {
 public:
  RegexParser(std::string_view pattern, const ClassReader& read_class) : rest_(pattern), read_class_(read_class) {}

  bool parse(RegexCode& code) { return parse_alternatives(code) && rest_.empty(); }
  std::size_t slots() const { return slots_; }

 private:
  bool take(std::string_view start) {
    const bool is_there = rest_.starts_with(start);
    if (is_there) rest_.remove_prefix(start.size());
    return is_there;
  }

  bool parse_alternatives(RegexCode& code) {
    const std::size_t first_slot = slots_;
    RegexCode first;
    while (!rest_.empty() && rest_.front() != '|' && rest_.front() != ')') {
      if (!parse_item(first)) return false;
    }
    RegexCode others;
    if (take("|")) {
      if (!parse_alternatives(others)) return false;
      first.push_back({.op = RegexOp::kJump, .target = others.size() + 1});
      code.push_back({.op = RegexOp::kSplit, .target = first.size() + 1, .slot = first_slot});
    }
    code.insert(code.end(), first.begin(), first.end());
    code.insert(code.end(), others.begin(), others.end());
    return true;
  }

  bool parse_item(RegexCode& code) {
    if (take("(")) return parse_group(code);
    for (const auto& [text, op] :
         {std::pair("^", RegexOp::kBegin), {"$", RegexOp::kEnd}, {"\\b", RegexOp::kWordBoundary}}) {
      if (!take(text)) continue;
      code.push_back({op});
      return true;
    }
    return parse_run(code);
  }

  bool parse_group(RegexCode& code) {
    const bool captures = !take("?:");
    if (captures && (take("?P<") || take("?<"))) rest_.remove_prefix(rest_.find('>') + 1);
    const std::size_t slot = slots_;
    RegexCode body;
    if (captures) {
      slots_ += 2;
      body.push_back({.op = RegexOp::kSave, .slot = slot});
    }
    if (!parse_alternatives(body) || !take(")")) return false;
    if (captures) body.push_back({.op = RegexOp::kSave, .slot = slot + 1});
    if (take("?"))
      code.push_back({.op = RegexOp::kSplit, .is_lazy = take("?"), .target = body.size() + 1, .slot = slot});
    code.insert(code.end(), body.begin(), body.end());
    return true;
  }

  /// The size of the character or class that comes next, or 0 if something else does.
  std::size_t size_of_class() const {
    const auto has = [](std::string_view characters, char c) { return characters.find(c) != std::string_view::npos; };
    if (has("*+?{", rest_.front())) return 0;
    if (rest_.front() == '\\') return has(R"(dDsSwWtnrfv !"#$%&'()*+,-./:;<=>?@[\]^_`{|}~)", rest_.at(1)) ? 2 : 0;
    if (rest_.front() != '[') return 1;
    const std::size_t first = rest_.starts_with("[^") ? 2 : 1;
    for (std::size_t at = first; at < rest_.size(); at += rest_[at] == '\\' ? 2U : 1U) {
      if (rest_.substr(at).starts_with("[:")) return 0;
      if (rest_[at] == ']' && at != first) return at + 1;
    }
    return 0;
  }

  std::optional<ByteSet> set_of(std::string_view pattern) const {
    if (pattern.size() > 1 || pattern == ".") return read_class_(pattern);
    ByteSet set{};
    set[static_cast<unsigned char>(pattern.front())] = true;
    return set;
  }

  bool parse_run(RegexCode& code) {
    const std::size_t size = size_of_class();
    const std::optional<ByteSet> set = size == 0 ? std::nullopt : set_of(rest_.substr(0, size));
    if (!set) return false;
    rest_.remove_prefix(size);
    RegexInstruction run{.op = RegexOp::kRun, .set = *set};
    const std::size_t before = rest_.size();
    if (!parse_repetition(run)) return false;
    run.is_lazy = rest_.size() < before && take("?");
    code.push_back(std::move(run));
    return true;
  }

  bool parse_repetition(RegexInstruction& run) {
    if (take("*")) {
      run.least = 0;
      run.most = SIZE_MAX;
    } else if (take("+")) {
      run.most = SIZE_MAX;
    } else if (take("?")) {
      run.least = 0;
    } else if (take("{")) {
      if (!parse_count(run.least)) return false;
      run.most = take(",") ? SIZE_MAX : run.least;
      return take("}") || (run.most == SIZE_MAX && parse_count(run.most) && take("}"));
    }
    return true;
  }

  /// RE2 takes a count that has a leading zero, or very many digits, for plain text.
  bool parse_count(std::size_t& count) {
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), count);
    const auto digits = static_cast<std::size_t>(end - rest_.data());
    if (error != std::errc() || digits > 4 || (digits > 1 && rest_.front() == '0')) return false;
    rest_.remove_prefix(digits);
    return true;
  }

  std::string_view rest_;
  const ClassReader& read_class_;
  std::size_t slots_ = 2;
};

/// The bytes that the code from `at` on can start with. Returns nothing if it may match without taking one of them,
/// except at the end of the text.
std::optional<ByteSet> first_bytes_of(const RegexCode& code, std::size_t at) {
  ByteSet bytes{};
  // All targets lie ahead, so one pass visits whatever can be reached.
  std::vector<bool> is_reached(code.size() + 1);
  for (is_reached[at] = true; at < code.size(); ++at) {
    const RegexInstruction& each = code[at];
    if (!is_reached[at] || each.op == RegexOp::kEnd) continue;
    if (each.op == RegexOp::kMatch) return std::nullopt;
    if (each.op == RegexOp::kSplit || each.op == RegexOp::kJump) is_reached[at + each.target] = true;
    if (each.op == RegexOp::kRun) std::ranges::transform(bytes, each.set, bytes.begin(), std::logical_or());
    const bool goes_on = each.op == RegexOp::kRun ? each.least == 0 : each.op != RegexOp::kJump;
    if (goes_on) is_reached[at + 1] = true;
  }
  return bytes;
}

void describe_run(RegexCode& code, std::size_t at) {
  RegexInstruction& run = code[at];
  if (const std::optional<ByteSet> next = first_bytes_of(code, at + 1))
    run.gives_back = !std::ranges::equal(run.set, *next, [](bool own, bool follows) { return !own || !follows; });
  if (run.least == run.most) run.gives_back = false;
  const auto ascii = std::span(run.set).first(0x80);
  if (std::ranges::count(ascii, false) == 1)
    run.only_stop = static_cast<char>(std::ranges::find(ascii, false) - ascii.begin());
}

/// Joins runs of one certain byte into literals, and makes targets count from the start.
RegexCode with_literals(const RegexCode& code) {
  std::vector<bool> is_target(code.size());
  for (std::size_t at = 0; at < code.size(); ++at) {
    if (code[at].target != 0) is_target[at + code[at].target] = true;
  }
  RegexCode joined;
  std::vector<std::size_t> new_places;
  for (std::size_t at = 0; at < code.size(); ++at) {
    const RegexInstruction& each = code[at];
    new_places.push_back(joined.size());
    if (each.op == RegexOp::kRun && each.least == 1 && each.most == 1 && std::ranges::count(each.set, true) == 1) {
      if (joined.empty() || joined.back().op != RegexOp::kLiteral || is_target[at])
        joined.push_back({RegexOp::kLiteral});
      joined.back().literal.push_back(static_cast<char>(std::ranges::find(each.set, true) - each.set.begin()));
    } else {
      joined.push_back(each);
      joined.back().target += at;
    }
  }
  for (RegexInstruction& each : joined) each.target = new_places[each.target];
  return joined;
}

}  // namespace

std::optional<RegexProgram> compile_simple_regex(std::string_view pattern, const ClassReader& read_class) {
  // The pattern's length bounds the depth of calls, both here and while matching.
  constexpr std::size_t kLongestPattern = 500;
  const bool is_ascii = std::ranges::all_of(pattern, [](unsigned char c) { return c < 0x80; });
  RegexParser parser(pattern, read_class);
  RegexCode code;
  if (pattern.size() > kLongestPattern || !is_ascii || !parser.parse(code)) return std::nullopt;
  code.push_back({RegexOp::kMatch});
  for (std::size_t at = 0; at < code.size(); ++at) {
    if (code[at].op == RegexOp::kRun) describe_run(code, at);
  }
  return RegexProgram{with_literals(code), parser.slots(), first_bytes_of(code, 0)};
}

}  // namespace millrace::detail
