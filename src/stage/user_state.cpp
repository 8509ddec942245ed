#include "millrace/stage/user_state.h"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

// Cells and timers are stored under their names, so that a `State` may gain or reorder members.
namespace millrace::stage {
namespace {

constexpr std::array kDomains{TimeDomain::kEventTime, TimeDomain::kProcessingTime};

std::string schema_name(const StateLayout::Cell& cell) { return cell.kind + " state " + cell.name; }

template <class Declared>
std::size_t index_of(const std::vector<Declared>& all, std::string_view name) {
  const auto found = std::ranges::find(all, name, &Declared::name);
  if (found == all.end()) Decoder::fail("the stored state has a member that is not declared");
  return static_cast<std::size_t>(found - all.begin());
}

}  // namespace

Schemas StateLayout::schemas() const {
  Schemas all;
  for (const Cell& cell : cells) all[schema_name(cell)] = cell.coder;
  for (const Timer& timer : timers) {
    all[(timer.domain == TimeDomain::kEventTime ? "event timer " : "processing timer ") + timer.name] =
        coder_tree<Unit>();
  }
  return all;
}

void TimerSet::set(TimeDomain domain, Timer timer) {
  clear(domain, timer.family, timer.tag);
  holds_.insert(timer.output_time);
  const auto added = timers_in(domain).insert(std::move(timer)).first;
  by_name_.emplace(std::pair(added->family, added->tag), added);
}

void TimerSet::clear(TimeDomain domain, std::size_t family, const std::string& tag) {
  const auto found = by_name_.find({family, tag});
  if (found == by_name_.end()) return;
  holds_.erase(holds_.find(found->second->output_time));
  timers_in(domain).erase(found->second);
  by_name_.erase(found);
}

Schedule TimerSet::schedule() const {
  return {event_.empty() ? kNoTime : event_.begin()->time, processing_.empty() ? kNoTime : processing_.begin()->time,
          holds_.empty() ? kMaxTimestamp : *holds_.begin()};
}

std::size_t TimerSet::bytes() const {
  return sizeof *this + (by_name_.size() * ((2 * sizeof(Timer)) + (3 * detail::kNodeOverhead)));
}

bool WindowState::empty() const {
  return (!timers || timers->empty()) && std::ranges::all_of(cells, [](const auto& cell) { return cell == nullptr; });
}

UserStateEntry::UserStateEntry(const StateLayout& layout, Decoder& in, const Evolutions& evolutions) : layout_(layout) {
  in.get_each([&] {
    WindowState& state = open(decode<Window>(in));
    while (in.get_flag()) {
      const std::size_t index = index_of(layout.cells, in.get_sized());
      const StateLayout::Cell& cell = layout.cells[index];
      const auto evolution = evolutions.empty() ? evolutions.end() : evolutions.find(schema_name(cell));
      Encoder converted;
      if (evolution != evolutions.end()) evolution->second.convert(in, converted);
      Decoder current(converted.bytes());
      state.cells[index] = cell.decode(evolution == evolutions.end() ? in : current);
    }
    while (in.get_flag()) {
      if (!state.timers) state.timers = std::make_unique<TimerSet>();
      const std::size_t family = index_of(layout.timers, in.get_sized());
      state.timers->set(layout.timers[family].domain,
                        {decode<Timestamp>(in), family, decode<std::string>(in), decode<Timestamp>(in)});
    }
  });
}

WindowState& UserStateEntry::open(const Window& window) {
  WindowState& state = windows[window];
  state.cells.resize(layout_.cells.size());
  return state;
}

Schedule UserStateEntry::schedule() const {
  Schedule schedule;
  for (const auto& [window, state] : windows) {
    schedule.include({.event_time = layout_.windowing.expiry(window)});
    if (layout_.timers.empty()) break;
    if (state.timers) schedule.include(state.timers->schedule());
  }
  return schedule;
}

std::size_t UserStateEntry::bytes() const {
  std::size_t total = sizeof *this + detail::kAllocationOverhead;
  for (const auto& each : windows) {
    const WindowState& state = each.second;
    total += sizeof each + detail::kNodeOverhead + detail::block_size(state.cells.size() * sizeof(void*));
    for (const auto& cell : state.cells) total += cell ? cell->bytes() : 0;
    total += state.timers ? state.timers->bytes() : 0;
  }
  return total;
}

void UserStateEntry::encode(Encoder& out) const {
  out.put_count(windows.size());
  for (const auto& [window, state] : windows) {
    millrace::encode(window, out);
    for (std::size_t i = 0; i < state.cells.size(); ++i) {
      if (!state.cells[i]) continue;
      millrace::encode(true, out);
      out.put_sized(layout_.cells[i].name);
      state.cells[i]->encode(out);
    }
    millrace::encode(false, out);
    for (const TimeDomain domain : kDomains) {
      if (!state.timers) break;
      for (const TimerSet::Timer& timer : state.timers->in(domain)) {
        millrace::encode(std::tuple(true, layout_.timers[timer.family].name, timer.time, timer.tag, timer.output_time),
                         out);
      }
    }
    millrace::encode(false, out);
  }
}

}  // namespace millrace::stage
