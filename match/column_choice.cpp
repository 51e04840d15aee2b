#include "match/column_choice.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <optional>

#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "formats/binary/schema.h"
#include "formats/files/text_encoding.h"
#include "match/file_events.h"

namespace recon {
namespace {

bool has_comma(const std::string& option) { return option.find(',') != std::string::npos; }

// Otherwise the name, read as a path, would mean a header, a subject or a sum.
bool can_be_path(const std::string& name) {
  try {
    const Path path = parse_path(name);
    return path.kind == Path::Kind::kPayload && !path.is_in_message && !path.has_wildcard();
  } catch (const Error&) {
    return false;
  }
}

// The columns of one source's files, or the members of their records.
class SourceColumns {
 public:
  void add_file(const SourceFile& file) {
    if (file.kind() == FileKind::kCsv) {
      const std::vector<std::string> paths = column_paths(file.columns());
      for (std::size_t i = 0; i < paths.size(); ++i) {
        add(paths[i]);
        const std::string& name = file.columns()[i];
        if (!name.empty() && name != paths[i]) repeated_[loose_name(name)].push_back(paths[i]);
      }
      return;
    }
    has_members_ = true;
    std::string converted;
    visit_events(file, [&](Extraction& event, const RawRecord& record) {
      const BinaryFile* const binary = file.binary();
      if (binary != nullptr) binary->schema()->to_json(record.text, converted, event.reason);
      const JsonView json(binary != nullptr ? std::string_view(converted) : record.text);
      return json.all_of([this](const std::string& name, JsonView value) {
        add(name);
        if (value.kind() == JsonView::Kind::kObject) objects_.insert(name);
        return true;
      });
    });
  }

  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  [[nodiscard]] bool has(const std::string& name) const { return exact_.contains(name); }

  // Its own name for a column. A file without records has every column.
  [[nodiscard]] std::optional<std::string> find(const std::string& name) const {
    if (names_.empty() || has(name)) return name;
    const auto alike = loose_.find(loose_name(name));
    if (alike != loose_.end() && alike->second.size() == 1) return alike->second.front();
    if (objects_.contains(name.substr(0, name.find('.'))) || repeated_.contains(loose_name(name)))
      return name;
    return std::nullopt;
  }

  // Only a table is read by a name that is merely alike.
  [[nodiscard]] std::string path_for(const std::string& name) const {
    return has_members_ ? find(name).value_or(name) : name;
  }

  [[nodiscard]] bool is_taken(const std::string& name) const { return taken_.contains(name); }
  void take(const std::string& name) {
    taken_.insert(find(name).value_or(name));
    const auto all = repeated_.find(loose_name(name));
    if (all != repeated_.end() && !has(name)) taken_.insert(all->second.begin(), all->second.end());
  }

  [[nodiscard]] std::vector<std::string> left() const {
    std::vector<std::string> names = names_;
    std::erase_if(names, [this](const std::string& name) { return is_taken(name); });
    return names;
  }

 private:
  void add(const std::string& name) {
    if (!exact_.insert(name).second) return;
    names_.push_back(name);
    loose_[loose_name(name)].push_back(name);
  }

  std::vector<std::string> names_;
  absl::flat_hash_set<std::string> exact_;
  absl::flat_hash_map<std::string, std::vector<std::string>> loose_;
  // The numbered paths of the columns that share a name. That name alone reads them all.
  absl::flat_hash_map<std::string, std::vector<std::string>> repeated_;
  absl::flat_hash_set<std::string> objects_;  // a table may have their members as `a.b`
  absl::flat_hash_set<std::string> taken_;
  bool has_members_ = false;
};

class ColumnChooser {
 public:
  ColumnChooser(const MatchJob& job, std::size_t threads)
      : rule_(*job.rule), sources_(rule_.sources.size()) {
    parallel_for(sources_.size(), threads, [&](std::size_t source) {
      for (const OpenFile& each : job.files) {
        if (each.source == source) sources_[source].add_file(*each.file);
      }
    });
  }

  std::vector<ColumnNames> take_named(const std::vector<std::string>& options) {
    std::vector<ColumnNames> columns;
    for (const std::string& item : items_of(options)) columns.push_back(take_one(item));
    return columns;
  }

  ColumnNames take_one(const std::string& item) {
    ColumnNames names = names_in_files(item, sources_.size());
    for (std::size_t i = 0; i < names.size(); ++i) names[i] = sources_[i].path_for(names[i]);
    take(names);
    return names;
  }

  void take_excepted(const std::vector<std::string>& options) {
    for (const std::string& item : items_of(options)) {
      if (!is_column(item)) {
        throw Error(fmt::format("no file has a column '{}'; check the name after --except", item));
      }
      take(split_for_files(item, sources_.size()));
    }
  }

  void take_shared(ColumnChoice& choice) {
    for (const SourceColumns& lead : sources_) {
      for (const std::string& name : lead.names()) {
        ColumnNames names;
        for (const SourceColumns& other : sources_) {
          const std::optional<std::string> own = other.find(name);
          // A column that is only alike may be the very twin of another.
          if (!own || other.is_taken(*own) || (*own != name && lead.has(*own))) break;
          if (can_be_path(*own)) names.push_back(*own);
        }
        if (names.size() < sources_.size()) continue;
        take(choice.compared.emplace_back(std::move(names)));
      }
    }
  }

  [[nodiscard]] std::vector<std::string> what_is_left() const {
    std::vector<std::string> notes;
    for (std::size_t source = 0; source < sources_.size(); ++source) {
      std::vector<std::string> own = sources_[source].left();
      const auto unusable = std::ranges::stable_partition(own, can_be_path);
      const std::vector<std::string> odd(unusable.begin(), unusable.end());
      own.erase(unusable.begin(), unusable.end());
      const std::string& name = rule_.sources[source].name;
      if (!own.empty()) {
        notes.push_back(fmt::format(
            "not compared, as {} in {}{}: {}", sources_.size() == 2 ? "only" : "found", name,
            sources_.size() == 2 ? "" : " but not in every file", listed_names(own)));
      }
      if (!odd.empty()) {
        notes.push_back(fmt::format("not compared until renamed in {}, as no path can name it: {}",
                                    name, listed_names(odd)));
      }
    }
    return notes;
  }

 private:
  void take(const ColumnNames& names) {
    for (std::size_t i = 0; i < std::min(names.size(), sources_.size()); ++i) {
      sources_[i].take(names[i]);
    }
  }

  // In any of the files.
  [[nodiscard]] bool is_column(const std::string& option) const {
    const ColumnNames names = split_for_files(option, sources_.size());
    for (std::size_t i = 0; names.size() == sources_.size() && i < names.size(); ++i) {
      const std::optional<std::string> own = sources_[i].find(names[i]);
      if (own && sources_[i].has(*own)) return true;
    }
    return false;
  }

  // A comma in a column's name makes no list.
  [[nodiscard]] std::vector<std::string> items_of(const std::vector<std::string>& options) const {
    std::vector<std::string> items;
    for (const std::string& option : options) {
      if (!has_comma(option) || has_whole(option)) {
        items.push_back(option);
        continue;
      }
      for (const auto item : absl::StrSplit(option, ',')) {
        items.emplace_back(trim({item.data(), item.size()}));
      }
    }
    return items;
  }

  [[nodiscard]] bool has_whole(const std::string& option) const {
    ColumnNames names = split_for_files(option, sources_.size());
    std::ranges::replace_if(names, std::not_fn(has_comma), std::string());
    return is_column(fmt::to_string(fmt::join(names, "=")));
  }

  const Rule& rule_;
  std::vector<SourceColumns> sources_;
};

}  // namespace

std::vector<std::string> split_for_files(const std::string& option, std::size_t files) {
  std::vector<std::string> names(1);
  for (const char c : option) {
    if (c == '=') {
      names.emplace_back();
    } else {
      names.back() += c;
    }
  }
  if (names.size() == 1) names.resize(files, option);
  return names;
}

ColumnNames names_in_files(const std::string& option, std::size_t files) {
  std::vector<std::string> names = split_for_files(option, files);
  if (names.size() != files || std::ranges::count(names, "") > 0) {
    throw Error(fmt::format("'{}' must be one column's name, or {} names joined by =, one a file",
                            option, files));
  }
  return names;
}

bool is_called(const ColumnNames& column, std::string_view word) {
  return std::ranges::count(column, loose_name(word), loose_name) > 0;
}

std::string listed_names(const std::vector<std::string>& names) {
  return fmt::format("'{}'", fmt::join(names, "', '"));
}

bool depends_on_files(const ColumnOptions& options) {
  return options.compares_all || std::ranges::any_of(options.keys, has_comma) ||
         std::ranges::any_of(options.same, has_comma) ||
         std::ranges::any_of(options.compared, has_comma);
}

ColumnChoice choose_columns(const ColumnOptions& options, MatchJob& job, std::size_t threads) {
  if (!options.excepted.empty() && !options.compares_all) {
    throw Error("--except leaves columns out of --compare-all; add that, or leave it out");
  }
  if (std::ranges::count(options.compared, "*") > 0) {
    throw Error("to compare every column, give --compare-all");
  }
  ColumnChooser chooser(job, threads);
  ColumnChoice choice{chooser.take_named(options.keys), chooser.take_named(options.compared)};
  choice.named = choice.compared.size();
  choice.linking = chooser.take_named(options.same);
  for (const std::string& near : options.near)
    choice.linking.push_back(chooser.take_one(near.substr(0, near.rfind('='))));
  if (!options.compares_all) return choice;
  chooser.take_excepted(options.excepted);
  chooser.take_shared(choice);
  job.notes = chooser.what_is_left();
  if (choice.compared.empty() && !options.has_pass() && !job.notes.empty()) {
    throw Error(fmt::format(
        "the files share no column to compare; pair those of other names with --compare A=B\n  {}",
        fmt::join(job.notes, "\n  ")));
  }
  return choice;
}

}  // namespace recon
