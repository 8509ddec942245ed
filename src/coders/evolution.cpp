#include "millrace/coders/evolution.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <utility>

namespace millrace::detail {
namespace {

using Skip = void (*)(Decoder& in);

constexpr std::string_view kArrayLabel = "array";

std::string own_name(const CoderTree& tree) { return CoderTree{tree.kind, tree.label}.fingerprint(); }

bool is_integer(std::string_view name) {
  return name.size() > 1 && (name[0] == 'i' || name[0] == 'u') &&
         std::isdigit(static_cast<unsigned char>(name[1])) != 0;
}

/// Types of one sort could hold the same information, so that one may be what the other has become.
std::string_view sort_of(const StoredCoder& coder) {
  const std::string_view name = coder.name;
  if (name == "nullable") return sort_of(coder.components.front());
  if (is_integer(name) || name == "float" || name == "double" || name.starts_with("duration") ||
      name.starts_with("time"))
    return "number";
  if (name.starts_with(kArrayLabel)) return "iterable";
  return name == "bytes" ? "string" : name;
}

/// Finds the way past a value of a user's own coder, which only a type that the program still has can give.
Skip find_custom_skip(const CoderTree& tree, std::string_view label) {
  if (tree.label == label) return tree.skip;
  for (const CoderTree& component : tree.components) {
    if (const Skip skip = find_custom_skip(component, label)) return skip;
  }
  return nullptr;
}

/// The way past a stored value that has no parts to visit; null for any other.
Skip find_plain_skip(const StoredCoder& coder) {
  const std::string& name = coder.name;
  if (name == "bool") return [](Decoder& in) { in.get_flag(); };
  if (name == "string" || name == "bytes") return [](Decoder& in) { in.get_sized(); };
  if (name == "float") return [](Decoder& in) { in.get_raw(4); };
  if (name == "double" || (name.starts_with("time") && is_integer(coder.components.front().name)))
    return [](Decoder& in) { in.get_raw(8); };
  if (is_integer(name)) return [](Decoder& in) { in.get_varint(); };
  return nullptr;
}

std::optional<std::size_t> position_of(const std::vector<std::string>& names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return static_cast<std::size_t>(found - names.begin());
}

}  // namespace

StoredCoder StoredCoder::of(const CoderTree& tree) {
  StoredCoder stored{.name = own_name(tree), .levels_up = tree.levels_up};
  for (const CoderTree& component : tree.components) stored.components.push_back(of(component));
  if (tree.field_names != nullptr) stored.fields = tree.field_names();
  if (stored.fields.size() != stored.components.size()) stored.fields.clear();
  return stored;
}

std::string StoredCoder::fingerprint() const {
  CoderTree tree{.label = name};
  for (const StoredCoder& component : components) tree.components.push_back({.label = component.fingerprint()});
  return tree.fingerprint();
}

/// How to convert one part of a stored value.
struct Evolution::Node {
  enum class Layout : std::uint8_t { kCopied, kIterable, kNullable, kVariant, kArray, kFields, kEnclosing };

  /// One field of the present form.
  struct Field {
    std::optional<std::size_t> part{};  ///< The stored field that it comes from.
    std::string otherwise{};            ///< Its encoded default.
  };

  void convert(Decoder& in, Encoder& out) const;
  void convert_fields(Decoder& in, Encoder& out) const;

  Layout layout = Layout::kFields;
  std::vector<std::unique_ptr<Node>> parts{};  ///< There is one for each stored component.
  std::vector<Field> fields{};
  Skip skip = nullptr;
  std::size_t length = 0;
  const Node* enclosing = nullptr;

  /// Whether the bytes stay the same, provided that those of enclosing types do.
  bool is_unchanged = true;
  bool is_recursive = false;
};

void Evolution::Node::convert(Decoder& in, Encoder& out) const {
  switch (layout) {
    case Layout::kCopied: {
      Decoder ahead = in;
      skip(ahead);
      return out.put_raw(in.get_raw(in.remaining() - ahead.remaining()));
    }
    case Layout::kIterable: {
      Encoder elements;
      std::size_t count = 0;
      in.get_each([&] {
        parts.front()->convert(in, elements);
        ++count;
      });
      out.put_count(count);
      return out.put_raw(elements.bytes());
    }
    case Layout::kNullable: {
      const bool is_present = in.get_flag();
      encode(is_present, out);
      if (is_present) parts.front()->convert(in, out);
      return;
    }
    case Layout::kVariant: {
      const std::uint64_t index = in.get_varint();
      out.put_varint(index);
      return parts.at(index)->convert(in, out);
    }
    case Layout::kArray:
      for (std::size_t i = 0; i < length; ++i) parts.front()->convert(in, out);
      return;
    case Layout::kFields:
      return convert_fields(in, out);
    case Layout::kEnclosing:
      return enclosing->convert(in, out);
  }
}

void Evolution::Node::convert_fields(Decoder& in, Encoder& out) const {
  Encoder stored;
  std::vector<std::size_t> starts{0};
  for (const auto& part : parts) {
    part->convert(in, stored);
    starts.push_back(stored.size());
  }
  for (const Field& field : fields) {
    if (field.part) {
      out.put_raw(stored.bytes().substr(starts[*field.part], starts[*field.part + 1] - starts[*field.part]));
    } else {
      out.put_raw(field.otherwise);
    }
  }
}

/// Walks the two forms of a type together. It notes the first obstacle in the evolution, and its plan is then useless.
class Evolution::Planner {
 public:
  Planner(Evolution& evolution, const CoderTree& root, const FieldChanges& changes)
      : evolution_(evolution), root_(root), changes_(changes) {}

  /// `now` is null for a value that is only to be read past.
  std::unique_ptr<Node> plan(const StoredCoder& before, const CoderTree* now) {
    auto node = std::make_unique<Node>();
    if (now != nullptr && !has_same_layout(before, *now)) {
      refuse_type(before, *now);
      return node;
    }
    if (before.name == "recursive") return plan_recursion(now != nullptr ? now->levels_up : before.levels_up);
    if (now == nullptr && plan_leaf_to_skip(*node, before)) return node;

    enclosing_.push_back(node.get());
    if (now != nullptr && before.name == "struct") {
      plan_struct(*node, before, *now);
    } else {
      plan_container(*node, before, now);
    }
    enclosing_.pop_back();

    for (const auto& part : node->parts) {
      node->is_unchanged = node->is_unchanged && part->is_unchanged;
      node->is_recursive = node->is_recursive || part->is_recursive;
    }
    if (now != nullptr && node->is_unchanged && !node->is_recursive) {
      node->layout = Node::Layout::kCopied;
      node->skip = now->skip;
    }
    return node;
  }

 private:
  static bool has_same_layout(const StoredCoder& before, const CoderTree& now) {
    if (before.name != own_name(now) || (before.levels_up != 0 && before.levels_up != now.levels_up)) return false;
    return before.name == "struct" || before.components.size() == now.components.size();
  }

  std::unique_ptr<Node> plan_recursion(std::size_t levels_up) {
    auto node = std::make_unique<Node>();
    node->layout = Node::Layout::kEnclosing;
    node->enclosing = enclosing_.at(enclosing_.size() - levels_up);
    node->is_recursive = true;
    return node;
  }

  /// Returns false if the value has parts.
  bool plan_leaf_to_skip(Node& node, const StoredCoder& before) {
    const bool is_custom = before.name.starts_with("custom:");
    node.skip = is_custom ? find_custom_skip(root_, before.name) : find_plain_skip(before);
    if (!is_custom && node.skip == nullptr) return false;
    node.layout = Node::Layout::kCopied;
    if (node.skip == nullptr)
      refuse(
          {fmt::format("{} is gone, but what follows it cannot be found without its coder, {}", place(), before.name)});
    return true;
  }

  void plan_container(Node& node, const StoredCoder& before, const CoderTree* now) {
    if (before.name == "iterable") {
      node.layout = Node::Layout::kIterable;
    } else if (before.name == "nullable") {
      node.layout = Node::Layout::kNullable;
    } else if (before.name == "variant") {
      node.layout = Node::Layout::kVariant;
    } else if (before.name.starts_with(kArrayLabel)) {
      node.layout = Node::Layout::kArray;
      node.length = std::stoull(before.name.substr(kArrayLabel.size()));
    }
    for (std::size_t i = 0; i < before.components.size(); ++i) {
      const std::size_t lost_before = evolution_.lost_fields_.size();
      node.parts.push_back(plan(before.components[i], now != nullptr ? &now->components[i] : nullptr));
      node.fields.push_back({.part = i});
      if (i == 0 && now != nullptr && now->is_map_entry && evolution_.lost_fields_.size() != lost_before) {
        refuse({fmt::format("the field {} is gone from a map's key, so that two entries could become one",
                            evolution_.lost_fields_.back())});
      }
    }
  }

  void plan_struct(Node& node, const StoredCoder& before, const CoderTree& now) {
    const StoredCoder present = StoredCoder::of(now);
    const bool has_names =
        before.fields.size() == before.components.size() && present.fields.size() == present.components.size();
    if (!has_names && before.components.size() > now.components.size()) {
      return refuse({fmt::format("{} was {} and is now {}, and fields without names can only be added at the end",
                                 place(), before.fingerprint(), now.fingerprint())});
    }

    node.fields.resize(now.components.size());
    for (std::size_t part = 0; part < before.components.size(); ++part) {
      if (has_names) path_.push_back(before.fields[part]);
      const std::optional<std::size_t> field = has_names ? find_field(before, part, now, present) : part;
      if (field && node.fields[*field].part)
        refuse({fmt::format("two fields would become {}", present.fields[*field])});
      if (field) node.fields[*field].part = part;
      if (!field) evolution_.lost_fields_.push_back(fmt::to_string(fmt::join(path_, ".")));
      node.parts.push_back(plan(before.components[part], field ? &now.components[*field] : nullptr));
      node.is_unchanged = node.is_unchanged && field == part;
      if (has_names) path_.pop_back();
    }
    if (has_names) refuse_possible_renames(node, before, present);
    give_defaults(node, now);
  }

  /// Where a stored field's values go in the present struct; empty if nowhere.
  std::optional<std::size_t> find_field(const StoredCoder& before, std::size_t part, const CoderTree& now,
                                        const StoredCoder& present) const {
    const std::string& name = before.fields[part];
    std::optional<std::size_t> field = position_of(present.fields, name);
    for (const std::string& rename : changes_.renamed) {
      if (field || !rename.starts_with(name + "=")) continue;
      const std::string successor = rename.substr(name.size() + 1);
      if (!position_of(before.fields, successor)) field = position_of(present.fields, successor);
    }
    if (field && is_dropped(name) && !can_convert(before.components[part], now.components[*field])) return std::nullopt;
    return field;
  }

  bool can_convert(const StoredCoder& before, const CoderTree& now) const {
    Evolution trial = evolution_;
    trial.obstacle_.reset();
    Planner planner(trial, root_, changes_);
    planner.enclosing_ = enclosing_;
    planner.plan(before, &now);
    return trial.is_possible();
  }

  /// A field that goes while a like one comes may have been renamed. Either guess would be silently wrong for someone.
  void refuse_possible_renames(const Node& node, const StoredCoder& before, const StoredCoder& present) {
    for (std::size_t part = 0; part < before.fields.size(); ++part) {
      const std::string& name = before.fields[part];
      if (is_dropped(name) || std::ranges::count(node.fields, std::optional(part), &Node::Field::part) != 0) continue;
      std::optional<std::size_t> likeliest;
      for (std::size_t field = 0; field < present.fields.size(); ++field) {
        const bool is_new = !node.fields[field].part && !position_of(before.fields, present.fields[field]);
        const bool is_alike = sort_of(before.components[part]) == sort_of(present.components[field]);
        if (is_new && is_alike && (!likeliest || field == part)) likeliest = field;
      }
      if (!likeliest) continue;
      const std::string& successor = present.fields[*likeliest];
      refuse({fmt::format("the field {} is gone and the field {} is new", name, successor), name, successor});
    }
  }

  void give_defaults(Node& node, const CoderTree& now) {
    if (std::ranges::all_of(node.fields, [](const Node::Field& field) { return field.part.has_value(); })) return;
    node.is_unchanged = false;
    if (now.field_defaults == nullptr)
      return refuse({fmt::format("{} has a new field, but no default constructor to give it a value", place())});
    const std::vector<std::string> defaults = now.field_defaults();
    for (std::size_t field = 0; field < node.fields.size(); ++field) node.fields[field].otherwise = defaults[field];
  }

  bool is_dropped(std::string_view field) const { return position_of(changes_.dropped, field).has_value(); }

  std::string place() const { return path_.empty() ? "the type" : fmt::format("the field {}", fmt::join(path_, ".")); }

  void refuse_type(const StoredCoder& before, const CoderTree& now) {
    refuse({fmt::format("{} had {} where it now has {}", place(), before.fingerprint(), now.fingerprint()),
            path_.empty() ? "" : path_.back()});
  }

  void refuse(Obstacle obstacle) {
    if (!evolution_.obstacle_) evolution_.obstacle_ = std::move(obstacle);
  }

  Evolution& evolution_;
  const CoderTree& root_;
  const FieldChanges& changes_;
  std::vector<const Node*> enclosing_;  // The outermost comes first.
  std::vector<std::string> path_;       // The stored names of the fields that lead to the present place.
};

Evolution::Evolution(const StoredCoder& before, const CoderTree& now, const FieldChanges& changes) {
  root_ = Planner(*this, now, changes).plan(before, &now);
  is_unchanged_ = is_possible() && root_->is_unchanged;
}

void Evolution::convert(Decoder& in, Encoder& out) const {
  if (!is_possible()) Decoder::fail("the stored form of the type cannot be converted");
  root_->convert(in, out);
}

std::string Evolution::convert_all(std::string_view bytes, std::size_t count) const {
  if (is_unchanged_) return std::string(bytes);
  Decoder in(bytes);
  Encoder out;
  for (; count > 0; --count) convert(in, out);
  in.expect_end();
  return std::string(out.bytes());
}

}  // namespace millrace::detail
