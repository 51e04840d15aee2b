// Records and snapshots that are damaged, or from a later release.
#include "engine/key_state.h"
#include "proto/snapshot.pb.h"
#include "tests/engine/engine_fixture.h"

namespace recon {
namespace {

TEST_F(EngineTest, WhatALaterReleaseWroteIsRefusedAsSuch) {
  send_some_of_each();
  pb::EngineSnapshot stored;
  ASSERT_TRUE(stored.ParseFromString(applied().snapshot()));

  pb::EngineSnapshot newer_format = stored;
  newer_format.set_format(stored.format() + 1);
  EXPECT_THROW(Engine(options_, newer_format.SerializeAsString()), NewerFormat);

  pb::EngineSnapshot newer_rule = stored;
  newer_rule.mutable_rules(0)->set_edition(kEdition + 1);
  EXPECT_THROW(Engine(options_, newer_rule.SerializeAsString()), NewerFormat);

  const std::string payload = newer_rule.rules(0).SerializeAsString();
  records_.fixed<Nanos>(0);
  records_.fixed(static_cast<std::uint32_t>(payload.size() << 8) |
                 static_cast<std::uint32_t>(RecordKind::kRule));
  records_.raw(payload);
  EXPECT_THROW(applied(), NewerFormat);
}

TEST_F(EngineTest, RecordsThatMakeNoSenseAreDamage) {
  const std::string start(records_.view());
  records_.clear();
  const auto refused = [this](const std::string& before) {
    const std::string records = before + std::string(records_.view());
    records_.clear();
    try {
      Engine(options_).apply(records, heard_);
    } catch (const Damaged&) {
      return true;
    }
    return false;
  };
  EXPECT_FALSE(refused(start));
  send(0, kOrders, "before any rule", "10");
  EXPECT_TRUE(refused(""));
  send(0, 2, "of no source", "10");
  EXPECT_TRUE(refused(start));
  write_filtered(records_, 0, 2, 1);
  EXPECT_TRUE(refused(start));
  write_event(records_, 0, {.key = "without its values"});
  EXPECT_TRUE(refused(start));
  records_.raw(std::string(RecordView::kHeaderBytes, '\0'));
  EXPECT_TRUE(refused(start));
  EXPECT_TRUE(refused(start.substr(0, start.size() - 1)));
}

// The bytes cut at each place, and with each byte changed in several ways.
std::vector<std::string> damaged_copies(const std::string& bytes) {
  std::vector<std::string> copies;
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    copies.push_back(bytes.substr(0, at));
    for (const int flipped : {0x01, 0x10, 0x80, 0xff}) {
      copies.push_back(bytes);
      copies.back()[at] = static_cast<char>(bytes[at] ^ flipped);
    }
  }
  return copies;
}

// Checksums around the engine catch a changed value. Its own part is never to crash or hang, and
// to throw nothing but the two errors that its callers handle.
std::size_t count_refusals(const std::string& bytes,
                           const std::function<void(const std::string&)>& use) {
  const google::protobuf::LogSilencer quiet;
  std::size_t refusals = 0;
  for (const std::string& copy : damaged_copies(bytes)) {
    try {
      use(copy);
    } catch (const Damaged&) {
      ++refusals;
    } catch (const NewerFormat&) {
      ++refusals;
    }
  }
  return refusals;
}

TEST_F(EngineTest, DamagedRecordsAreRefusedCleanly) {
  send_some_of_each();
  const std::string records(records_.view());
  const std::size_t refusals = count_refusals(records, [this](const std::string& copy) {
    Recorder heard;
    Engine engine(options_);
    engine.apply(copy, heard);
    engine.advance(kNever, heard);
  });
  EXPECT_GT(refusals, records.size());
}

TEST(PackedHead, WithAProposalButNoCaseworkIsDamage) {
  ByteWriter packed;
  KeyHead{.has_proposal = true}.pack(packed);
  ByteReader in(packed.view());
  EXPECT_THROW(KeyHead::unpack(in), Damaged);
}

TEST_F(EngineTest, ASnapshotWithAScopeButNoRuleIsDamage) {
  pb::EngineSnapshot stored;
  ASSERT_TRUE(stored.ParseFromString(Engine(options_).snapshot()));
  stored.add_scopes();
  EXPECT_THROW(Engine(options_, stored.SerializeAsString()), Damaged);
}

TEST_F(EngineTest, ARejectionBeforeAnyRuleIsDamage) {
  records_.clear();
  write_rejected(records_, 7, "orders", {}, "no key", "{}");
  EXPECT_THROW(applied(), Damaged);
}

TEST_F(EngineTest, DamagedSnapshotsAreRefusedCleanly) {
  send_some_of_each();
  const std::string snapshot = applied().snapshot();
  EXPECT_THROW(Engine(options_, ""), Damaged);
  EXPECT_THROW(Engine(options_, "not a snapshot"), Damaged);
  for (const char* key : {"matched", "conflict", "large", "repaired"}) {
    send(9, kPayments, key, "2", "1");
    send(9, kPayments, key, "2", "new");
    send(9, kOrders, key, "2");
  }
  const std::size_t refusals = count_refusals(snapshot, [this](const std::string& copy) {
    Recorder heard;
    Engine engine(options_, copy);
    engine.apply(records_.view(), heard);
    engine.advance(kNever, heard);
  });
  EXPECT_GT(refusals, snapshot.size());
}

}  // namespace
}  // namespace recon
