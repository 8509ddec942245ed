#include "millrace/stage/timer_set.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "stage/scheduled_pages.h"

// Timers are stored under their families' names, so that a `State` may gain or reorder members.
namespace millrace::stage {
namespace {

using SetTimer = TimerSet::Timer;

/// The byte before each item in the encoding of a set of timers.
enum class TimerMark : std::uint8_t { kEnd, kTimer, kPages };

constexpr std::array kDomains{TimeDomain::kEventTime, TimeDomain::kProcessingTime};

std::size_t index_of_domain(TimeDomain domain) { return domain == TimeDomain::kEventTime ? 0 : 1; }

std::size_t family_named(TimerSet::Families families, std::string_view name) {
  const auto found = std::ranges::find(families, name, &DeclaredTimer::name);
  if (found == families.end()) Decoder::fail("the stored state has a member that is not declared");
  return static_cast<std::size_t>(found - families.begin());
}

void encode_timer(const SetTimer& timer, TimerSet::Families families, Encoder& out) {
  millrace::encode(TimerMark::kTimer, out);
  out.put_sized(families[timer.family].name);
  millrace::encode(timer.time, out);
  out.put_sized(timer.tag);
  millrace::encode(timer.output_time, out);
}

/// A timer's name in the pages is a number for its family, and then its tag.
class PagedTimers final : public TimerSet::Indexed {
 public:
  explicit PagedTimers(KeyEntry& entry) : pages_(entry) {}

  PagedTimers(TimerSet::Families families, KeyEntry& entry, Decoder& in)
      : pages_(entry, in), counts_(decode<decltype(counts_)>(in)) {
    in.get_each([&] { families_.push_back(family_named(families, in.get_sized())); });
    note_firsts();
  }

  void encode(TimerSet::Families families, Encoder& out) const override {
    millrace::encode(TimerMark::kPages, out);
    pages_.encode(out);
    millrace::encode(counts_, out);
    out.put_count(families_.size());
    for (const std::size_t family : families_) out.put_sized(families[family].name);
  }

  bool add(TimeDomain domain, SetTimer timer, KeyEntry&) override {
    Schedule schedule{.hold = timer.output_time};
    if (domain == TimeDomain::kEventTime) {
      schedule.event_time = timer.time;
    } else {
      schedule.processing_time = std::min(timer.time, kNoTime - Duration(1));
    }
    pages_.put({name_of(timer.family, timer.tag), schedule});
    ++counts_[index_of_domain(domain)];
    note_firsts();
    return false;
  }

  void clear(TimeDomain domain, std::size_t family, const std::string& tag) override {
    if (!pages_.take(name_of(family, tag))) return;
    --counts_[index_of_domain(domain)];
    note_firsts();
  }

  std::size_t count(TimeDomain domain) const override { return counts_[index_of_domain(domain)]; }
  const SetTimer* first(TimeDomain domain) const override {
    return count(domain) == 0 ? nullptr : &firsts_[index_of_domain(domain)];
  }
  Timestamp hold() const override { return pages_.schedule().hold; }
  std::size_t bytes() const override { return sizeof *this + pages_.bytes(); }
  void page_out(PageOut reason) override { pages_.page_out(reason); }
  void visit_pages(const PageVisitor& visit) const override { pages_.visit_pages(visit); }

 private:
  static constexpr std::size_t kFamilyBytes = 2;

  std::string name_of(std::size_t family, const std::string& tag) {
    // Families are numbered in their declared order, which is the order in which timers of one time fire.
    for (std::size_t each = 0; each <= family; ++each) {
      if (std::ranges::count(families_, each) == 0) families_.push_back(each);
    }
    Encoder name;
    name.put_big_endian(static_cast<std::size_t>(std::ranges::find(families_, family) - families_.begin()),
                        kFamilyBytes);
    name.put_raw(tag);
    return std::string(name.bytes());
  }

  void note_firsts() {
    for (const TimeDomain domain : kDomains) {
      const bool is_event = domain == TimeDomain::kEventTime;
      const ScheduledPages::Item* item =
          pages_.first(is_event ? ScheduledPages::Time::kEvent : ScheduledPages::Time::kProcessing);
      if (item == nullptr) continue;
      firsts_[index_of_domain(domain)] = {is_event ? item->schedule.event_time : item->schedule.processing_time,
                                          families_.at(Decoder(item->name).get_big_endian(kFamilyBytes)),
                                          item->name.substr(kFamilyBytes), item->schedule.hold};
    }
  }

  ScheduledPages pages_;
  std::array<std::size_t, 2> counts_{};
  std::vector<std::size_t> families_;  // The declared family that each number stands for.
  std::array<SetTimer, 2> firsts_{};
};

class ResidentTimers final : public TimerSet::Indexed {
 public:
  bool add(TimeDomain domain, SetTimer timer, KeyEntry& entry) override {
    holds_.insert(timer.output_time);
    const auto added = by_time_[index_of_domain(domain)].insert(std::move(timer)).first;
    by_name_.emplace(std::pair(added->family, added->tag), added);
    return size_.add(bytes_of_timer(*added), entry);
  }

  void clear(TimeDomain domain, std::size_t family, const std::string& tag) override {
    const auto found = by_name_.find({family, tag});
    if (found == by_name_.end()) return;
    size_.remove(bytes_of_timer(*found->second));
    holds_.erase(holds_.find(found->second->output_time));
    by_time_[index_of_domain(domain)].erase(found->second);
    by_name_.erase(found);
  }

  std::size_t count(TimeDomain domain) const override { return by_time_[index_of_domain(domain)].size(); }
  const SetTimer* first(TimeDomain domain) const override {
    return count(domain) == 0 ? nullptr : &*by_time_[index_of_domain(domain)].begin();
  }
  Timestamp hold() const override { return holds_.empty() ? kMaxTimestamp : *holds_.begin(); }
  std::size_t bytes() const override { return sizeof *this + size_.bytes(); }

  void encode(TimerSet::Families families, Encoder& out) const override {
    for (const std::set<SetTimer>& timers : by_time_) {
      for (const SetTimer& timer : timers) encode_timer(timer, families, out);
    }
  }

  std::unique_ptr<Indexed> to_pages(KeyEntry& entry) override {
    size_.clear(entry);
    auto paged = std::make_unique<PagedTimers>(entry);
    for (const TimeDomain domain : kDomains) {
      for (const SetTimer& timer : by_time_[index_of_domain(domain)]) paged->add(domain, timer, entry);
    }
    return paged;
  }

 private:
  static std::size_t bytes_of_timer(const SetTimer& timer) {
    return (2 * (sizeof timer + detail::heap_size(timer.tag))) + (3 * detail::kNodeOverhead);
  }

  std::array<std::set<SetTimer>, 2> by_time_;
  std::map<std::pair<std::size_t, std::string>, std::set<SetTimer>::iterator> by_name_;
  std::multiset<Timestamp> holds_;
  ResidentSize size_;
};

/// So few that searching them all costs less than any index.
class FewTimers final : public TimerSet::Indexed {
 public:
  FewTimers() { timers_.reserve(2); }

  bool add(TimeDomain domain, SetTimer timer, KeyEntry&) override {
    std::pair added(domain, std::move(timer));
    const auto place = std::ranges::upper_bound(timers_, added);
    timers_.insert(place, std::move(added));
    return false;
  }

  void clear(TimeDomain, std::size_t family, const std::string& tag) override {
    std::erase_if(timers_, [&](const auto& each) { return each.second.family == family && each.second.tag == tag; });
  }

  std::size_t count(TimeDomain domain) const override {
    return static_cast<std::size_t>(std::ranges::count(timers_, domain, &Entry::first));
  }
  const SetTimer* first(TimeDomain domain) const override {
    const auto found = std::ranges::find(timers_, domain, &Entry::first);
    return found == timers_.end() ? nullptr : &found->second;
  }
  Timestamp hold() const override {
    Timestamp earliest = kMaxTimestamp;
    for (const auto& [domain, timer] : timers_) earliest = std::min(earliest, timer.output_time);
    return earliest;
  }
  std::size_t bytes() const override {
    std::size_t total = detail::block_size(sizeof *this) + detail::block_size(timers_.capacity() * sizeof(Entry));
    for (const auto& [domain, timer] : timers_) total += detail::heap_size(timer.tag);
    return total;
  }

  void encode(TimerSet::Families families, Encoder& out) const override {
    for (const auto& [domain, timer] : timers_) encode_timer(timer, families, out);
  }

  std::unique_ptr<Indexed> make_room(KeyEntry& entry) override {
    constexpr std::size_t kMost = 8;
    if (timers_.size() < kMost) return nullptr;
    auto indexed = std::make_unique<ResidentTimers>();
    for (auto& [domain, timer] : timers_) indexed->add(domain, std::move(timer), entry);
    return indexed;
  }

 private:
  using Entry = std::pair<TimeDomain, SetTimer>;

  std::vector<Entry> timers_;  // They are in order.
};

}  // namespace

std::unique_ptr<TimerSet> TimerSet::decode(Families families, KeyEntry& entry, Decoder& in) {
  std::unique_ptr<TimerSet> timers;
  for (auto mark = millrace::decode<TimerMark>(in); mark != TimerMark::kEnd; mark = millrace::decode<TimerMark>(in)) {
    if (!timers) timers = std::make_unique<TimerSet>();
    if (mark == TimerMark::kPages) {
      timers->several_ = std::make_unique<PagedTimers>(families, entry, in);
      continue;
    }
    // Decoding must write no pages, so the timers stay in memory however many they are.
    const std::size_t family = family_named(families, in.get_sized());
    timers->add(families[family].domain,
                {millrace::decode<Timestamp>(in), family, std::string(in.get_sized()), millrace::decode<Timestamp>(in)},
                entry);
  }
  return timers;
}

void TimerSet::encode(const TimerSet* timers, Families families, Encoder& out) {
  if (timers != nullptr && timers->only_) encode_timer(*timers->only_, families, out);
  if (timers != nullptr && timers->several_) timers->several_->encode(families, out);
  millrace::encode(TimerMark::kEnd, out);
}

void TimerSet::set(TimeDomain domain, Timer timer, KeyEntry& entry) {
  clear(domain, timer.family, timer.tag);
  if (add(domain, std::move(timer), entry)) move_to_pages(entry);
}

bool TimerSet::add(TimeDomain domain, Timer timer, KeyEntry& entry) {
  if (only_) {
    several_ = std::make_unique<FewTimers>();
    several_->add(only_domain_, std::move(*only_), entry);
    only_.reset();
  }
  if (several_) {
    if (std::unique_ptr<Indexed> larger = several_->make_room(entry)) several_ = std::move(larger);
    return several_->add(domain, std::move(timer), entry);
  }
  only_ = std::move(timer);
  only_domain_ = domain;
  return false;
}

void TimerSet::clear(TimeDomain domain, std::size_t family, const std::string& tag) {
  if (only_ && only_->family == family && only_->tag == tag) only_.reset();
  if (!several_) return;
  several_->clear(domain, family, tag);
  if (empty()) several_.reset();
}

std::size_t TimerSet::count(TimeDomain domain) const {
  if (several_) return several_->count(domain);
  return first(domain) == nullptr ? 0 : 1;
}

const TimerSet::Timer* TimerSet::first(TimeDomain domain) const {
  if (only_ && only_domain_ == domain) return &*only_;
  return several_ ? several_->first(domain) : nullptr;
}

Schedule TimerSet::schedule() const {
  const auto first_time = [this](TimeDomain domain) {
    const Timer* timer = first(domain);
    return timer == nullptr ? kNoTime : timer->time;
  };
  Timestamp hold = only_ ? only_->output_time : kMaxTimestamp;
  if (several_) hold = several_->hold();
  return {first_time(TimeDomain::kEventTime), first_time(TimeDomain::kProcessingTime), hold};
}

std::size_t TimerSet::bytes() const { return detail::block_size(sizeof *this) + (several_ ? several_->bytes() : 0); }

void TimerSet::move_to_pages(KeyEntry& entry) {
  if (std::unique_ptr<Indexed> paged = several_->to_pages(entry)) several_ = std::move(paged);
}

void TimerSet::page_out(PageOut reason, KeyEntry& entry) {
  if (!several_) return;
  if (is_worth_paging(entry, reason, Paging::kScheduled, several_->bytes())) move_to_pages(entry);
  several_->page_out(reason);
}

void TimerSet::visit_pages(const PageVisitor& visit) const {
  if (several_) several_->visit_pages(visit);
}

}  // namespace millrace::stage
