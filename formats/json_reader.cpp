#include "formats/json_reader.h"

#include <fmt/format.h>

#include <cstdint>
#include <utility>
#include <vector>

#include "engine/text.h"
#include "formats/json_index.h"
#include "formats/json_token.h"

namespace recon {
namespace {

using Kind = Captured::Kind;

// A position in the index. Each step takes one and returns the next, or null for a failure.
using Token = const std::uint32_t*;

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

  bool document() {
    const Token next = value(first_, PathTrie::kRoot, 0);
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
      const std::uint32_t last = node.each != 0 ? node.each : child;
      token = last == 0 ? skip(token, depth) : value(token, last, depth);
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
  const PathTrie& trie_;
  Captures& captures_;
  std::string& problem_;
};

// Reads a text that failed once more, without anything that depends on the CPU.
[[gnu::cold]] std::string explain(std::string_view text, const PathTrie& trie) {
  if (trim(text).empty()) return "the message is empty";
  if (!is_utf8(text)) return "not valid UTF-8";
  std::vector<std::uint32_t> index;
  if (!index_json_portably(text, index)) {
    if (index.back() == text.size()) return "not valid JSON: it ends inside a string";
    return fmt::format("not valid JSON: a control character in a string at byte {}",
                       index.back() + 1);
  }
  if (const std::size_t at = find_bad_escape(text); at != std::string_view::npos) {
    return fmt::format("not valid JSON: a bad escape at byte {}", at + 1);
  }
  Captures captures;
  captures.reset(trie.size());
  std::string problem = "not valid JSON";
  Walker(text, index, true, trie, captures, problem).document();
  return problem;
}

bool has_usable_root(const PathTrie& trie, const Captures& captures) {
  const PathTrie::Node& root = trie.node(PathTrie::kRoot);
  const Kind kind = captures.slots[PathTrie::kRoot].value.kind;
  if (kind == Kind::kObject || root.members.empty()) return true;
  return kind == Kind::kArray && (root.each != 0 || !root.elements.empty());
}

}  // namespace

bool read_json(std::string_view text, const PathTrie& trie, Captures& captures,
               std::string& problem) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  const JsonIndex index = text.empty() ? JsonIndex() : index_json(text);
  const bool has_escapes = text.find('\\') != std::string_view::npos;
  if (index.empty() || (has_escapes && find_bad_escape(text) != std::string_view::npos) ||
      !Walker(text, index, has_escapes, trie, captures, problem).document()) {
    problem = explain(text, trie);
    return false;
  }
  if (has_usable_root(trie, captures)) return true;
  problem = "not a JSON object";
  return false;
}

}  // namespace recon
