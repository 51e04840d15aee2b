#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/extract/captures.h"
#include "formats/extract/path.h"

namespace recon {

// All the paths that one source reads, merged so that one pass over a record finds them.
class PathTrie {
 public:
  static constexpr std::uint32_t kRoot = 0;  // is nobody's child, so it also stands for "none"

  struct Member {
    std::string name;  // never empty
    std::uint32_t node = 0;
  };
  struct Element {
    std::size_t index = 0;
    std::uint32_t node = 0;
  };
  struct Node {
    static constexpr std::size_t kFewMembers = 24;

    std::string path;  // for messages
    std::uint32_t parent = 0;
    bool is_read = false;      // a path ends here
    bool is_repeated = false;  // at or below a [*]
    bool has_steps = false;    // a path goes on from here
    bool is_cut_out = false;   // each value is captured as it is written, quotes and all
    std::vector<Member> members;
    std::vector<Element> elements;
    std::uint32_t each = 0;
    std::uint64_t marks = 0;                                  // of the members' names
    absl::flat_hash_map<std::string, std::uint32_t> by_name;  // the members again

    // One of 64 bits, which tells most other names from the members' in one step.
    static std::uint64_t mark_of(std::string_view name) {
      const std::size_t first = name.empty() ? 0 : static_cast<unsigned char>(name.front());
      return std::uint64_t{1} << ((first + 9 * name.size()) % 64);
    }

    // The child for a member's name, or 0. Most names that differ do so in length or at an end.
    [[nodiscard]] std::uint32_t member(std::string_view name) const {
      if ((marks & mark_of(name)) == 0) return 0;
      if (members.size() > kFewMembers) [[unlikely]] {
        return member_among_many(name);
      }
      for (const Member& candidate : members) {
        const std::string& wanted = candidate.name;
        if (wanted.size() == name.size() && wanted.front() == name.front() &&
            wanted.back() == name.back() && (name.size() <= 2 || wanted == name)) {
          return candidate.node;
        }
      }
      return 0;
    }
    [[nodiscard, gnu::noinline]] std::uint32_t member_among_many(std::string_view name) const;
    [[nodiscard]] std::uint32_t element(std::size_t index) const;
  };

  // Where the value of one path is captured.
  struct Place {
    std::uint32_t whole = 0;  // the column, or top-level member, named like the whole path
    std::uint32_t leaf = 0;   // the end of its steps
    std::vector<std::uint32_t> wildcards;  // the node of each [*], outermost first
  };

  Place add(const Path& path);
  // Adds steps that end in [*], with every [*] cut out. Gives the node of each, outermost first.
  std::vector<std::uint32_t> add_cut_out(const std::vector<PathStep>& steps);

  // Where the $message paths begin, which is apart from the root; 0 if there are none.
  [[nodiscard]] std::uint32_t message_root() const { return message_root_; }
  // The nodes of the $header, $subject and $message paths.
  [[nodiscard]] std::vector<std::uint32_t> shared_nodes() const;
  [[nodiscard]] bool is_below(std::uint32_t id, std::uint32_t above) const;

  [[nodiscard]] const Node& node(std::uint32_t id) const { return nodes_[id]; }
  [[nodiscard]] std::size_t size() const { return nodes_.size(); }
  // Tells this trie from all that the process has had, which an address would not. Never 0.
  [[nodiscard]] std::uint64_t serial() const { return serial_; }

  // Fills in the $header and $subject paths. False if one of those values is not UTF-8.
  [[nodiscard]] bool capture_envelope(std::string_view subject, std::string_view headers,
                                      Captures& captures, std::string& problem) const;

 private:
  struct EnvelopePath {
    Path path;
    std::uint32_t node = 0;
  };

  static std::uint64_t next_serial();
  std::uint32_t child(std::uint32_t parent, const PathStep& step);

  std::vector<Node> nodes_{1};
  std::vector<EnvelopePath> envelope_;
  std::uint32_t message_root_ = 0;
  std::uint64_t serial_ = next_serial();
};

}  // namespace recon
