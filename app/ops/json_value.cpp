#include "app/ops/json_value.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <vector>

#include "app/ops/request.h"
#include "engine/scope.h"

namespace recon {
namespace {

using nlohmann::json;

constexpr std::size_t kMaxDepth = 32;

// The library's own way to watch a parse, a callback, takes quadratic time over many objects.
class ExactParser final : public nlohmann::json_sax<json> {
 public:
  ExactParser(json& root, std::string_view what) : member_(&root), what_(what) {}

  bool null() override { return put(nullptr); }
  bool boolean(bool value) override { return put(value); }
  bool number_integer(number_integer_t value) override { return put(value); }
  bool number_unsigned(number_unsigned_t value) override { return put(value); }
  bool number_float(number_float_t /*value*/, const string_t& text) override { return put(text); }
  bool string(string_t& text) override { return put(std::move(text)); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(json::object()); }
  bool start_array(std::size_t /*size*/) override { return open(json::array()); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool key(string_t& name) override {
    member_ = &(*open_.back())[name];
    return true;
  }
  bool parse_error(std::size_t at, const std::string& /*token*/,
                   const json::exception& error) override {
    if (dynamic_cast<const json::out_of_range*>(&error) != nullptr) {
      throw BadRequest(fmt::format("{} has a number that is too large", what_));
    }
    throw BadRequest(fmt::format("{} is not valid JSON at byte {}", what_, at));
  }

 private:
  json& next_place() {
    return !open_.empty() && open_.back()->is_array() ? open_.back()->emplace_back() : *member_;
  }
  bool put(json value) {
    next_place() = std::move(value);
    return true;
  }
  bool open(json empty) {
    if (open_.size() == kMaxDepth) {
      throw BadRequest(fmt::format("{} is nested more than {} deep", what_, kMaxDepth));
    }
    open_.push_back(&(next_place() = std::move(empty)));
    return true;
  }
  bool close() {
    open_.pop_back();
    return true;
  }

  std::vector<json*> open_;
  json* member_;
  std::string_view what_;
};

}  // namespace

json parse_exactly(std::string_view text, std::string_view what) {
  json root;
  ExactParser parser(root, what);
  json::sax_parse(text, &parser);
  return root;
}

std::string dumped(const nlohmann::ordered_json& json) {
  return json.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

std::string text_of(const nlohmann::ordered_json& json) {
  return json.is_string() ? json.get<std::string>() : dumped(json);
}

nlohmann::ordered_json text_or_null(const std::string& text) {
  return text.empty() ? nlohmann::ordered_json() : nlohmann::ordered_json(text);
}

nlohmann::ordered_json time_json(std::optional<Nanos> time) {
  return text_or_null(time ? format_time(*time) : "");
}

nlohmann::ordered_json key_json(const Rule& rule, const std::string& key) {
  return name_json(rule, std::string(split_key(rule, key).name));
}

nlohmann::ordered_json name_json(const Rule& rule, const std::string& name) {
  if (key_parts(rule) <= 1) return name;
  auto parts = nlohmann::ordered_json::parse(name, nullptr, false);
  return parts.is_array() ? parts : nlohmann::ordered_json(name);
}

nlohmann::ordered_json with_scope(const Rule& rule, const std::string& key,
                                  const nlohmann::ordered_json& rest) {
  auto all = nlohmann::ordered_json::object();
  auto scope = nlohmann::ordered_json::parse(split_key(rule, key).scope_values(), nullptr, false);
  if (scope.is_array()) all["scope"] = std::move(scope);
  all.update(rest);
  return all;
}

nlohmann::ordered_json with_key(const Rule& rule, const std::string& key,
                                const nlohmann::ordered_json& rest) {
  nlohmann::ordered_json all = {{"key", key_json(rule, key)}};
  all.update(with_scope(rule, key, rest));
  return all;
}

}  // namespace recon
