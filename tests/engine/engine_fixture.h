#pragma once

#include <gtest/gtest.h>

#include "engine/engine.h"
#include "tests/engine/recorder.h"
#include "tests/engine/shorthand.h"

namespace recon {

class EngineTest : public testing::Test {
 protected:
  EngineTest() {
    const std::vector<Field> fields = {{"amount", {}}, {"currency", {}}};
    rule_->within = 30 * kSecond;
    rule_->remember = kHour;
    rule_->sources = {{.name = "orders", .fields = fields},
                      {.name = "payments", .expect = Expect::kMany, .fields = fields}};
    rule_->sources[kPayments].id = rule_->sources[kPayments].item = Expression{};
    rule_->comparisons = {{"amount", FieldType::kDecimal}, {"currency", FieldType::kText}};
    rule_->definition = "checkout";
    options_.compile = [this](std::string_view /*definition*/) { return rule_; };
    write_rule(records_, kDawn, rule_->definition);
    write_place(records_, kDawn, 0, "INPUT");
  }

  void send(Nanos time, std::uint32_t source, const std::string& key, std::string_view amount,
            std::optional<std::string_view> id = {}) {
    const std::vector<std::optional<std::string_view>> values = {amount, "EUR"};
    write_event(records_, time,
                {.source = source, .key = key, .id = id, .item = id, .values = values});
  }

  // Payments of this amount, with the ids from 0.
  void answer(Nanos time, Nanos first_seen, const std::string& key, std::string_view amount,
              int count) {
    ByteWriter before = std::exchange(records_, {});
    for (int i = 0; i < count; ++i) send(time, kPayments, key, amount, std::to_string(i));
    write_repair(before, time, first_seen, records_.view());
    records_ = std::move(before);
  }

  void send_some_of_each() {
    send(1, kOrders, "matched", "10");
    send(2, kPayments, "matched", "10", "p1");
    send(3, kOrders, "conflict", "10");
    send(4, kOrders, "conflict", "ten");
    for (int i = 0; i < 40; ++i) send(5, kPayments, "large", "1.5", std::to_string(i));
    write_filtered(records_, 6, kOrders, 2);
    write_rejected(records_, 7, "orders", {}, "no key", "{}");
    write_gap(records_, 8, {"PAY", {"payments"}, "purged", 1, 2, 3, 4});
    send(8, kOrders, "repaired", "10");
    answer(8, 8, "repaired", "4", 2);
    write_resolve(records_, 8, {"repaired", 8, 0, "ada", "a discount"});
    write_redriven(records_, 8, "orders");
  }

  Engine applied() {
    Engine engine(options_);
    apply_to(engine);
    return engine;
  }

  void apply_to(Engine& engine) {
    EXPECT_EQ(engine.apply(records_.view(), heard_), "");
    records_.clear();
  }

  std::shared_ptr<Rule> rule_ = std::make_shared<Rule>();
  EngineOptions options_;
  ByteWriter records_;
  Recorder heard_;
};

}  // namespace recon
