#include "inspect/keyed_dump.h"

#include <fmt/format.h>

#include <string>

#include "inspect/entry_reader.h"

namespace millrace::inspect {
namespace {

using SavedTriggerKind = checkpoint::SavedTrigger::Kind;

void list_in_preorder(const checkpoint::SavedTrigger& trigger, std::vector<SavedTriggerKind>& kinds) {
  kinds.push_back(trigger.kind);
  for (const checkpoint::SavedTrigger& child : trigger.children) list_in_preorder(child, kinds);
}

class StatePrinter final : public EntryVisitor {
 public:
  StatePrinter(const checkpoint::SavedStep& step, const KeyedLayout& layout, LineOutput& output)
      : layout_(layout), output_(output), out_(output.json()) {
    list_in_preorder(step.signature.panes.trigger, trigger_nodes_);
  }

  /// Prints the record that `group` is at.
  void print_record(KeyGroup& group) {
    const state::MergedRecords& record = group.record();
    key_.clear();
    key_.put_raw(R"({"key":)");
    write_key(*layout_.key, record.key().bytes, key_);
    key_.put_raw(',');
    if (layout_.form != KeyedLayout::Form::kValues) return read_entry(layout_, group, *this);
    enter_window(record.key().window);
    visit_items(layout_.cells.front(), record.values(), record.count());
  }

  void enter_window(const Window& window) override {
    if (window == window_) return;
    window_ = window;
    window_field_.clear();
    if (window.is_global()) return;
    window_field_.put_raw(R"("window":)");
    window_field_.put_window(window);
    window_field_.put_raw(',');
  }

  void visit_trigger(const stage::OpenWindow::Progress& progress) override {
    if (progress.trigger.size() != trigger_nodes_.size()) Decoder::fail("a window has the state of another trigger");
    begin_line();
    out_.put_raw(fmt::format(R"("kind":"trigger","panes":{},"panes_since_end":{},"has_new_elements":{},"ended":{})",
                             progress.panes, progress.panes_since_end, progress.has_new_elements, progress.ended));
    if (progress.hold) put_time_field(R"(,"hold":)", *progress.hold);
    out_.put_raw(R"(,"nodes":[)");
    for (std::size_t i = 0; i < trigger_nodes_.size(); ++i) {
      if (i != 0) out_.put_raw(',');
      put_trigger_node(trigger_nodes_[i], progress.trigger[i]);
    }
    out_.put_raw(']');
    end_line();
  }

  void visit_timer(const StoredTimer& timer) override {
    begin_line();
    out_.put_raw(R"("kind":)");
    out_.put_text(timer.kind);
    out_.put_raw(R"(,"name":)");
    out_.put_text(timer.name);
    out_.put_raw(R"(,"tag":)");
    out_.put_text(timer.tag);
    put_time_field(R"(,"time":)", timer.time);
    put_time_field(R"(,"output_time":)", timer.output_time);
    end_line();
  }

  void visit_item(const Cell& cell, Decoder& in) override { print_item(cell, in, in); }

  void visit_list(const Cell& cell, const stage::PagedList& list) override {
    for (std::size_t position = 0; position < list.size();) {
      const stage::PagedList::Page page = list.locate(position);
      if (page.count == 0) Decoder::fail("a list has fewer values than its index says");
      visit_items(cell, *list.store().read(page.id, stage::PageStore::Reuse::kUnlikely), page.count);
      position += page.count;
    }
  }

  void visit_map(const Cell& cell, const PagedMap& map) override {
    map.for_each(cell.sorted_by(), [&](std::string_view key_bytes, std::string_view value_bytes) {
      Decoder key(key_bytes);
      Decoder value(value_bytes);
      // A set's members are the keys.
      print_item(cell, key, cell.shape == Cell::Shape::kSet ? key : value);
      value.expect_end();
    });
  }

  void visit_schedule(const stage::ScheduledPages&) override {}

 private:
  void visit_items(const Cell& cell, std::string_view bytes, std::size_t count) {
    Decoder in(bytes);
    for (; count > 0; --count) visit_item(cell, in);
    in.expect_end();
  }

  /// The two decoders are the same one, unless the item is in a page of sorted records.
  void print_item(const Cell& cell, Decoder& key, Decoder& value) {
    begin_line();
    out_.put_raw(cell.label);
    const ValueType* value_type = &cell.item();
    if (cell.shape == Cell::Shape::kMap) {
      out_.put_raw(R"(,"map_key":)");
      cell.sorted_by().write_json(key, out_);
      value_type = cell.item().parts.back().get();
    } else if (cell.shape == Cell::Shape::kOrderedList) {
      // The sequence number only keeps the items of one time in order, which the lines do too.
      put_time_field(R"(,"time":)", decode<std::pair<Timestamp, std::int64_t>>(key).first);
      value_type = cell.item().parts.back().get();
    }
    out_.put_raw(R"(,"value":)");
    value_type->write_json(value, out_);
    end_line();
  }

  void put_trigger_node(SavedTriggerKind kind, const stage::TriggerProgress& node) {
    out_.put_raw(R"({"finished":)");
    out_.put_bool(node.finished);
    if (kind == SavedTriggerKind::kAfterCount) {
      out_.put_raw(R"(,"count":)");
      out_.put_integer(node.value);
    } else if (kind == SavedTriggerKind::kAfterProcessingTime && node.value != 0) {
      // A time is stored one higher than it is, which leaves 0 for none.
      put_time_field(R"(,"fires_at":)", Timestamp(Duration(node.value - 1)));
    }
    out_.put_raw('}');
  }

  void put_time_field(std::string_view label, Timestamp time) {
    out_.put_raw(label);
    out_.put_time(time);
  }

  void begin_line() {
    out_.put_raw(key_.text());
    out_.put_raw(window_field_.text());
  }

  void end_line() {
    out_.put_raw('}');
    output_.end_line();
  }

  const KeyedLayout& layout_;
  LineOutput& output_;
  JsonWriter& out_;
  std::vector<SavedTriggerKind> trigger_nodes_;

  // Each line starts with the present key and window, which are formatted only once.
  JsonWriter key_;
  Window window_;
  JsonWriter window_field_;
};

}  // namespace

void dump_keyed_state(const checkpoint::SavedStep& step, const std::vector<checkpoint::Part>& parts,
                      const std::optional<EncodedKey>& only_key, const CoderLayouts& coders, BlobCopier& copier,
                      LineOutput& output) {
  const KeyedLayout layout(step, coders);
  StatePrinter printer(step, layout, output);
  for_each_key_group(copier, step, parts, [&](KeyGroup& group) {
    while (group.next()) {
      if (!only_key || group.record().key().bytes == only_key->bytes) printer.print_record(group);
    }
  });
}

}  // namespace millrace::inspect
