#include "formats/json/reader.h"

#include <fmt/format.h>

#include <cstdint>
#include <utility>
#include <vector>

#include "base/text.h"
#include "formats/json/embedded_json.h"
#include "formats/json/index.h"
#include "formats/json/padding.h"
#include "formats/json/token.h"

namespace recon {
namespace {

using Kind = Captured::Kind;

constexpr std::size_t kMaxRepeatedValues = 2'000'000;

// A position in the index. Each step takes one and returns the next, or null for a failure.
using Token = const std::uint32_t*;

// Without anything that depends on the CPU.
bool index_soundly(std::string_view text, std::vector<std::uint32_t>& index, std::string& problem) {
  if (!is_utf8(text)) {
    problem = "not valid UTF-8";
  } else if (!index_json_portably(text, index)) {
    problem = index.back() == text.size()
                  ? "not valid JSON: it ends inside a string"
                  : fmt::format("not valid JSON: a control character in a string at byte {}",
                                index.back() + 1);
  } else if (const std::size_t at = find_bad_escape(text); at != std::string_view::npos) {
    problem = fmt::format("not valid JSON: a bad escape at byte {}", at + 1);
  } else {
    return true;
  }
  return false;
}

// Walks the tokens of a text whose strings are known to be closed and whose escapes are sound.
class Walker {
 public:
  Walker(std::string_view text, JsonIndex index, bool has_escapes, const PathTrie& trie,
         Captures& captures, std::string& problem)
      : text_(text.data()),
        first_(index.data()),
        end_(&index.back()),
        has_escapes_(has_escapes),
        trie_(trie),
        captures_(captures),
        problem_(problem) {}

  bool document(std::uint32_t root, int depth = 0) {
    const Token next = value(first_, root, depth);
    if (next == nullptr) return false;
    return next == end_ || expected("nothing more", next) != nullptr;
  }

 private:
  [[nodiscard]] char lead(Token token) const { return token == end_ ? '\0' : text_[*token]; }

  [[nodiscard]] std::string_view spelling(Token token) const {
    const char* const begin = text_ + token[0];
    const char* end = text_ + token[1];
    while (is_json_space(end[-1])) --end;
    return {begin, static_cast<std::size_t>(end - begin)};
  }

  [[nodiscard]] std::string_view inside_quotes(Token token) const {
    const std::string_view quoted = spelling(token);
    return {quoted.data() + 1, quoted.size() - 2};
  }

  [[nodiscard]] bool is_escaped(std::string_view inside) const {
    return has_escapes_ && inside.find('\\') != std::string_view::npos;
  }

  // Checks a value that no path leads into.
  [[gnu::always_inline]] Token skip(Token token, int depth) {
    const char c = lead(token);
    if (c == '"') return token + 1;
    if (c == '{') return object(token, unread(), depth + 1);
    if (c == '[') return array(token, unread(), depth + 1);
    if (token != end_ && kind_of_json_word(spelling(token)) != Kind::kAbsent) return token + 1;
    return expected("a value", token);
  }

  [[gnu::always_inline]] Token value(Token token, std::uint32_t id, int depth) {
    const char c = lead(token);
    if (c == '{' || c == '[') return structure(token, id, depth + 1);
    if (token == end_) return expected("a value", token);
    Captured found;
    if (c == '"') {
      found = {Kind::kText, inside_quotes(token)};
      if (is_escaped(found.text) && !unescape(found.text)) return half_surrogate(id);
      if (trie_.node(id).has_steps) [[unlikely]] {
        open(found.text, id, depth);
        return token + 1;
      }
    } else {
      found.text = spelling(token);
      found.kind = kind_of_json_word(found.text);
      if (found.kind == Kind::kAbsent) return expected("a value", token);
    }
    keep(id, found);
    return token + 1;
  }

  [[gnu::always_inline]] void keep(std::uint32_t id, const Captured& found) {
    if (trie_.node(id).is_repeated) [[unlikely]] {
      captures_.repeated.push_back({id, found});
    } else {
      captures_.slots[id].value = found;
    }
  }

  // Follows the paths below a node into the JSON that its string holds.
  [[gnu::noinline]] void open(std::string_view string, std::uint32_t id, int depth) {
    const PathTrie::Node& node = trie_.node(id);
    const std::size_t position = captures_.repeated.size();
    captures_.has_opened = true;
    EmbeddedJson embedded = take_out_json(string, layers_, captures_);
    // Kinesis's producers aggregate only where several records are at hand.
    if (node.each != 0 && node.members.empty() && embedded.json.starts_with('{')) {
      embedded.json = pad(captures_.new_text().assign("[").append(embedded.json).append("]"));
    }
    Captured found{Kind::kText, string};
    std::string problem;
    if (!embedded.problem.empty()) {
      note_unopened({id, embedded.is_meant, embedded.problem}, captures_);
    } else if (embedded.json.empty()) {
      // Nothing lies below it, as nothing does below null.
    } else if (walk_embedded(embedded.json, id, depth, problem)) {
      // A sum must see that there is an array, and a root that there is an object.
      Captured& kept =
          node.is_repeated ? captures_.repeated[position].value : captures_.slots[id].value;
      if (node.is_read) kept = {node.each != 0 ? kept.kind : Kind::kText, string};
      return;
    } else {
      forget_below(id, position);
      note_broken(id, embedded, problem, captures_);
    }
    keep(id, found);
  }

  // The index of the text around it is still in use, so this one is made in plain code.
  bool walk_embedded(std::string_view json, std::uint32_t id, int depth, std::string& problem) {
    std::vector<std::uint32_t> index;
    index.reserve(json.size() / 4 + 2);
    if (!index_soundly(json, index, problem)) return false;
    Walker inner(json, index, json.find('\\') != std::string_view::npos, trie_, captures_, problem);
    inner.visits_ = visits_;
    inner.layers_ = layers_ + 1;
    const bool is_valid = inner.document(id, depth);
    visits_ = inner.visits_;
    return is_valid;
  }

  void forget_below(std::uint32_t id, std::size_t position) {
    captures_.repeated.resize(position);
    if (trie_.node(id).is_repeated) return;
    for (std::uint32_t below = id + 1; below < trie_.size(); ++below) {
      if (trie_.is_below(below, id)) captures_.slots[below].value = {};
    }
  }

  // An element of an array that a [*] leads into.
  [[gnu::noinline]] Token each_value(Token token, std::uint32_t id, int depth) {
    const PathTrie::Node& node = trie_.node(id);
    const std::size_t position = captures_.repeated.size();
    if (position >= kMaxRepeatedValues) return too_many();
    if (!node.is_cut_out) return value(token, id, depth);
    if (++captures_.slots[id].parent_visit > kMaxRecordsInMessage) return skip(token, depth);
    if (!node.has_steps) keep(id, {});
    const Token next = node.has_steps ? value(token, id, depth) : skip(token, depth);
    if (next == nullptr) return nullptr;
    const std::string_view last = spelling(next - 1);
    captures_.repeated[position].value.text = {text_ + *token, last.data() + last.size()};
    return next;
  }

  Token structure(Token token, std::uint32_t id, int depth) {
    const PathTrie::Node& node = trie_.node(id);
    const bool is_object = lead(token) == '{';
    const std::size_t position = captures_.repeated.size();
    keep(id, {is_object ? Kind::kObject : Kind::kArray, {}});
    const Token next = is_object ? object(token, node, depth) : array(token, node, depth);
    if (next != nullptr && node.is_read) {
      Captured& kept =
          node.is_repeated ? captures_.repeated[position].value : captures_.slots[id].value;
      kept.text = minified(token, next);
    }
    return next;
  }

  Token object(Token token, const PathTrie::Node& node, int depth) {
    if (depth > kMaxJsonDepth) return too_deep();
    if (lead(++token) == '}') return token + 1;
    const std::uint32_t visit = ++visits_;
    for (;; ++token) {
      if (lead(token) != '"') return expected("a member's name", token);
      if (lead(token + 1) != ':') return expected("':'", token + 1);
      const std::uint32_t child = node.members.empty() ? 0 : member(node, inside_quotes(token));
      if (child == 0) {
        token = skip(token + 2, depth);
      } else {
        if (std::exchange(captures_.slots[child].parent_visit, visit) == visit) return twice(child);
        token = value(token + 2, child, depth);
      }
      if (token == nullptr) return nullptr;
      if (lead(token) != ',') return lead(token) == '}' ? token + 1 : expected("',' or '}'", token);
    }
  }

  Token array(Token token, const PathTrie::Node& node, int depth) {
    if (depth > kMaxJsonDepth) return too_deep();
    if (lead(++token) == ']') return token + 1;
    for (std::size_t index = 0;; ++index, ++token) {
      // Both a[0] and a[*] may lead into one element.
      const std::uint32_t child = node.elements.empty() ? 0 : node.element(index);
      if (child != 0 && node.each != 0 && value(token, child, depth) == nullptr) return nullptr;
      if (node.each != 0) {
        token = each_value(token, node.each, depth);
      } else {
        token = child == 0 ? skip(token, depth) : value(token, child, depth);
      }
      if (token == nullptr) return nullptr;
      if (lead(token) != ',') return lead(token) == ']' ? token + 1 : expected("',' or ']'", token);
    }
  }

  [[gnu::always_inline]] std::uint32_t member(const PathTrie::Node& node, std::string_view name) {
    if (is_escaped(name) && !unescape(name)) return 0;
    return node.member(name);
  }

  bool unescape(std::string_view& inside) {
    std::string& plain = captures_.new_text();
    if (!append_unescaped(plain, inside)) return false;
    inside = plain;
    return true;
  }

  std::string_view minified(Token from, Token to) {
    std::string& text = captures_.new_text();
    for (; from != to; ++from) text += spelling(from);
    return text;
  }

  static const PathTrie::Node& unread() {
    static const PathTrie::Node node;
    return node;
  }

  [[gnu::cold]] Token expected(std::string_view what, Token token) {
    problem_ = token == end_
                   ? fmt::format("not valid JSON: it ends where {} is expected", what)
                   : fmt::format("not valid JSON: expected {} at byte {}", what, *token + 1);
    return nullptr;
  }
  [[gnu::cold]] Token too_deep() {
    problem_ = fmt::format("the JSON is nested more than {} deep", kMaxJsonDepth);
    return nullptr;
  }
  [[gnu::cold]] Token too_many() {
    problem_ = fmt::format("paths with [*] lead to more than {} values", kMaxRepeatedValues);
    return nullptr;
  }
  [[gnu::cold]] Token twice(std::uint32_t id) {
    problem_ = fmt::format("'{}' occurs twice in one object", trie_.node(id).path);
    return nullptr;
  }
  [[gnu::cold]] Token half_surrogate(std::uint32_t id) {
    problem_ = fmt::format("'{}' holds half of a surrogate pair", trie_.node(id).path);
    return nullptr;
  }

  const char* text_;
  Token first_;
  Token end_;
  bool has_escapes_;
  std::uint32_t visits_ = 0;
  int layers_ = 0;  // of strings around this text
  const PathTrie& trie_;
  Captures& captures_;
  std::string& problem_;
};

// Reads a text that failed once more, without anything that depends on the CPU.
[[gnu::cold]] std::string explain(std::uint32_t root, std::string_view text, const PathTrie& trie) {
  if (trim(text).empty()) return "the message is empty";
  std::vector<std::uint32_t> index;
  std::string problem = "not valid JSON";
  if (!index_soundly(text, index, problem)) return problem;
  Captures captures;
  captures.reset(trie.size());
  Walker(text, index, true, trie, captures, problem).document(root);
  return problem;
}

bool has_usable_root(const PathTrie& trie, const Captures& captures) {
  const PathTrie::Node& root = trie.node(PathTrie::kRoot);
  const Kind kind = captures.slots[PathTrie::kRoot].value.kind;
  if (kind == Kind::kObject || root.members.empty()) return true;
  return kind == Kind::kArray && (root.each != 0 || !root.elements.empty());
}

}  // namespace

bool read_json_at(std::uint32_t root, std::string_view text, const PathTrie& trie,
                  Captures& captures, std::string& problem) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  const JsonIndex index = text.empty() ? JsonIndex() : index_json(text);
  const bool has_escapes = text.find('\\') != std::string_view::npos;
  if (index.empty() || (has_escapes && find_bad_escape(text) != std::string_view::npos) ||
      !Walker(text, index, has_escapes, trie, captures, problem).document(root)) {
    problem = explain(root, text, trie);
    return false;
  }
  return true;
}

bool read_json(std::string_view text, const PathTrie& trie, Captures& captures,
               std::string& problem) {
  if (!read_json_at(PathTrie::kRoot, text, trie, captures, problem)) return false;
  if (has_usable_root(trie, captures)) return true;
  problem = kNotAnObject;
  return false;
}

}  // namespace recon
