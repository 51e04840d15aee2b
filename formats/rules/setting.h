#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "formats/rules/yaml_tree.h"

namespace recon {

// One place in a rule file, read as the type that belongs there. Whatever does not fit throws Error
// with the file, the line and the setting. It must not outlive its document or its tree.
class Setting {
 public:
  struct Document {
    std::string_view file_name;
    bool reads_environment = true;  // and files, beside `file_name`
    bool is_stored = false;
  };

  Setting(const Document& document, const YamlNode& root) : document_(&document), node_(&root) {}

  [[noreturn]] void fail(std::string_view problem) const;
  // "expected WHAT, but found ..."
  [[noreturn]] void fail_expecting(std::string_view what) const;

  // Its key in the map that holds it.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool is_map() const { return node_->kind == YamlNode::Kind::kMap; }
  [[nodiscard]] bool is_list() const { return node_->kind == YamlNode::Kind::kList; }
  [[nodiscard]] bool is_quoted() const { return node_->quoted; }
  // A stored rule may have settings that a file no longer may.
  [[nodiscard]] bool is_stored() const { return document_->is_stored; }
  // Nothing, null or ~, which stand for an empty map or list.
  [[nodiscard]] bool is_null() const;

  // In all of these `what` completes "expected ...".
  [[nodiscard]] std::vector<Setting> entries(std::string_view what) const;
  [[nodiscard]] std::vector<Setting> items(std::string_view what) const;
  // The items of a list that is not empty, or else this alone.
  [[nodiscard]] std::vector<Setting> one_or_more(std::string_view what) const;

  // As written.
  [[nodiscard]] const std::string& scalar(std::string_view what) const;
  // With each ${NAME} replaced.
  [[nodiscard]] std::string text(std::string_view what) const;
  // With each ${NAME} left for the place of use.
  [[nodiscard]] std::string deferred_text(std::string_view what) const;

  // The file that it names, relative to the rule file. Fails in a stored or a foreign rule.
  [[nodiscard]] std::filesystem::path file(std::string_view what) const;
  // All of a file that this setting has led to. Fails if it cannot be read or is past 4 MiB.
  [[nodiscard]] std::string content_of(const std::filesystem::path& file) const;

  [[nodiscard]] bool boolean(std::string_view what = "true or false") const;
  [[nodiscard]] Nanos duration() const;
  [[nodiscard]] std::uint32_t whole_number(std::uint32_t least, std::uint32_t most) const;

  // `names` are those of the enumerators, in order.
  template <typename Enum>
  [[nodiscard]] Enum choice(std::span<const std::string_view> names) const {
    return static_cast<Enum>(position_among(names));
  }

  // Fails unless `name`, which this setting gave, can name a reconciliation, source or action.
  void check_name(std::string_view name) const;

 private:
  [[nodiscard]] Setting child(const YamlNode::Child& child, std::string path) const;
  [[nodiscard]] std::string expanded(const std::string& text) const;
  [[nodiscard]] std::size_t position_among(std::span<const std::string_view> names) const;

  const Document* document_;
  const YamlNode* node_;
  int line_ = 1;
  std::string name_;
  std::string path_;
};

// A map whose keys must all be among `known`.
class Settings {
 public:
  Settings(const Setting& map, std::span<const std::string_view> known);
  Settings(const Setting& map, std::initializer_list<std::string_view> known)
      : Settings(map, std::span(known.begin(), known.size())) {}

  // Null if it is not set.
  [[nodiscard]] const Setting* find(std::string_view name) const;
  // `hint` says what to write if it is not set.
  [[nodiscard]] const Setting& require(std::string_view name, std::string_view hint) const;

 private:
  Setting map_;
  std::vector<Setting> entries_;
};

// Fails with the nearest known name unless the entry's name is one of them.
void check_known(const Setting& entry, std::span<const std::string_view> known);

}  // namespace recon
