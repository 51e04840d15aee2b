#include <absl/strings/escaping.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/error.h"
#include "base/json_text.h"
#include "formats/binary/schema.h"
#include "formats/extract/batch.h"
#include "formats/extract/decoder.h"
#include "formats/extract/document_reader.h"
#include "formats/json/embedded_json.h"
#include "tests/formats/extraction_fixture.h"
#include "tests/support/process.h"

namespace recon::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;
using testing::ThrowsMessage;
using Lines = std::vector<std::string>;

// Reads one message after another, as a node's thread does.
class Envelopes {
 public:
  explicit Envelopes(std::string_view settings) : rule_(rule_with_source(settings)) {}

  // "NUMBER: RESULT" for each record, without a number that is 0.
  Lines read(const std::string& message, Document document = {}) {
    const std::string padded = message + "\"}]" + std::string(kPayloadPadding, '}');
    document.payload = {padded.data(), message.size()};
    Lines lines;
    kept.clear();
    reader_.read(document, out, [&](std::string_view bytes, std::uint32_t number) {
      lines.push_back((number == 0 ? "" : fmt::format("{}: ", number)) + shown(out));
      if (out.kind == RecordKind::kRejected) kept.emplace_back(bytes);
    });
    return lines;
  }
  std::string one(const std::string& message, const Document& document = {}) {
    return fmt::to_string(fmt::join(read(message, document), "\n"));
  }

  Extraction out;
  Lines kept;

 private:
  RulePtr rule_;
  const Source& source_ = rule_->sources[0];
  Extractor extractor_{source_, Reading::kMessages};
  Notation notation_{source_, extractor_};
  DocumentReader reader_{source_, extractor_, notation_, source_.schema};
};

std::string in_string(std::string_view text) {
  std::string json;
  append_json_string(json, text);
  return json;
}
std::string in_base64(const std::string& bytes) { return in_string(absl::Base64Escape(bytes)); }
std::string gzipped(const std::string& bytes) { return run({"gzip", "-1"}, {.input = bytes}).out; }
std::string with_m(const std::string& value) { return R"({"k":"K","m":)" + value + "}"; }

std::string array_of(std::size_t count, std::string_view element) {
  return fmt::format("[{}]", fmt::join(std::vector(count, element), ","));
}

TEST(EmbeddedJson, PathsGoThroughStringsAndBase64) {
  const std::string inner = R"({"o":{"id":"é?>>~"},"l":[{"p":1.50},{"p":2}]})";
  Envelopes source(R"(key: m.o.id, fields: {sum: "m.l[*].p", first: "m.l[0].p", no: m.x})");
  for (const std::string& value :
       {inner, in_string(inner), in_string(" \n" + inner), in_string(in_string(inner)),
        in_base64(inner), in_base64("\xEF\xBB\xBF" + inner), in_base64(gzipped(inner)),
        in_string(absl::WebSafeBase64Escape(inner))}) {
    EXPECT_EQ(source.one(with_m(value)), "é?>>~|3.50|1.50|~") << value;
    EXPECT_EQ(source.one(in_string(with_m(value))), "é?>>~|3.50|1.50|~") << value;
    EXPECT_EQ(source.one("\xEF\xBB\xBF" + with_m(value)), "é?>>~|3.50|1.50|~") << value;
  }
}

TEST(EmbeddedJson, AStringStaysAsWrittenWhereAPathEndsAtIt) {
  EXPECT_EQ(Envelopes("key: k, fields: {m: m}").one(with_m(R"("{ broken")")), "K|{ broken");
  EXPECT_EQ(Envelopes("key: m, fields: {a: m.a}").one(with_m(in_string(R"({ "a": 1 })"))),
            R"({ "a": 1 }|1)");
  EXPECT_EQ(Envelopes(R"(key: k, fields: {m: m, s: "m[*]"})").one(with_m(R"("[1, 2]")")),
            "K|[1, 2]|3");
  EXPECT_EQ(
      Envelopes(R"(key: k, fields: {s: "m[*].p"})")
          .one(with_m(fmt::format("[{},{}]", in_string(R"({"p":1})"), in_base64(R"({"p":2})")))),
      "K|3");
}

TEST(EmbeddedJson, ALearntShapeHidesNoString) {
  Envelopes source("key: k, fields: {a: m.a}");
  for (int round = 0; round < 3; ++round) {
    EXPECT_EQ(source.one(with_m("null")), "K|~");
    EXPECT_EQ(source.one(with_m(in_base64(fmt::format(R"({{"a":{}}})", round)))),
              fmt::format("K|{}", round));
    EXPECT_EQ(source.one(in_base64(with_m(R"({"a":5})"))), "K|5");
  }
  EXPECT_EQ(source.out.json.shaped_reads(), 2U);
}

TEST(EmbeddedJson, ABrokenStringIsNeverANull) {
  const std::string packed = gzipped(R"({"a":1})");
  const std::vector<std::pair<std::string, std::string>> cases = {
      {in_string(R"({"a":1,)"), "broken JSON (not valid JSON: it ends where a member's name"},
      {in_string(R"({"a":1,"a":2})"), "broken JSON ('m.a' occurs twice"},
      {in_base64(R"({"a":1)"), "broken JSON"},
      {R"("eyJhIjox!!")", "damaged base64"},
      {in_base64(packed.substr(0, packed.size() - 3)), "compressed data that cannot be unpacked"}};
  for (const auto& [value, cause] : cases) {
    EXPECT_THAT(Envelopes("key: m.a").one(with_m(value)),
                StartsWith("rejected: no key: 'm.a' is absent; 'm' holds " + cause));
    for (const std::string_view field : {"m.a", "{first: [x, m.a]}", "{sum: [m.a, 1]}"}) {
      EXPECT_THAT(Envelopes(fmt::format("key: k, fields: {{a: {}}}", field)).one(with_m(value)),
                  StartsWith("rejected: 'm.a' cannot be read; 'm' holds " + cause));
    }
  }
  for (const char* nothing :
       {R"("")", R"("null")", R"("12.5")", R"("example")", R"("Internal error")"}) {
    EXPECT_EQ(Envelopes("key: k, fields: {a: m.a}").one(with_m(nothing)), "K|~");
  }
}

TEST(EmbeddedJson, OtherTextHasNoMembers) {
  EXPECT_EQ(
      Envelopes("key: m.a").one(with_m(R"("example")")),
      "rejected: no key: 'm.a' is absent; 'm' holds text that is neither JSON nor base64 of JSON");
  EXPECT_EQ(Envelopes("key: {first: [m.id, m]}").one(with_m(R"("cus_1")")), "cus_1");
  EXPECT_EQ(Envelopes("key: k, fields: {a: m.a}").one(with_m(R"("[info] paid")")), "K|~");
  EXPECT_EQ(Envelopes("key: log.id").one(R"({"log":"[info] paid","log.id":7})"), "7");
  Envelopes source("key: m.id, where: {k: K, m.type: order}");
  EXPECT_EQ(source.one(with_m(R"("Hello")")), "filtered");
  EXPECT_EQ(source.one(R"({"k":"other","m":"{"})"), "filtered");
  EXPECT_THAT(source.one(with_m(R"("{")")), StartsWith("rejected: 'm.type' cannot be read"));
}

TEST(EmbeddedJson, LayersAndSizeAreBounded) {
  Envelopes source("key: m.a");
  std::string value = R"({"a":1})";
  for (int layer = 0; layer < kMaxEmbeddedLayers; ++layer) value = in_string(value);
  EXPECT_EQ(source.one(with_m(value)), "1");
  EXPECT_THAT(source.one(with_m(in_string(value))), HasSubstr("within more than 8 strings"));

  const std::string mebibyte = gzipped(std::string(1 << 20, ' '));
  std::string packed = gzipped(R"({"a":1})");
  for (int i = 0; i < 33; ++i) packed += mebibyte;
  const std::string bomb = with_m(in_base64(packed));
  EXPECT_THAT(source.one(bomb), HasSubstr("cannot be unpacked"));
  const std::string good = with_m(in_base64(R"({"a":2})"));
  EXPECT_EQ(source.one(good), "2");
  Envelopes batches(R"(each: "[*]", key: m.a)");
  EXPECT_EQ(batches.read(fmt::format("[{},{}]", bomb, good)).back(), "2: 2");
  EXPECT_THAT(batches.read(array_of(8, bomb)).back(), HasSubstr("more than there is room"));
  EXPECT_THAT(
      Envelopes(R"(key: k, fields: {s: "m[*].a"})").one(with_m(array_of(300'000, R"("{}")"))),
      HasSubstr("more than there is room"));
}

TEST(EachRecord, OneBadRecordRejectsOnlyItself) {
  Envelopes source(
      "each: r, key: id, where: {t: {not: x}}, fields: {b: $message.b.id, h: $header.H, s: "
      "$subject.2, own: b.id}");
  EXPECT_THAT(source.read(R"({"r":[{"id":1}, { "x" : [] } ,{"id":3,"t":"x"},7,{"id":1,"id":2},
                                   "{\"id\":6,\"b\":{\"id\":0}}"],"b":"{\"id\":\"B\"}"})",
                          {.subject = "a.S", .headers = "h: H\r\n"}),
              ElementsAre("1: 1|B|H|S|~", "2: rejected: no key: 'id' is absent", "3: filtered",
                          "4: rejected: not a JSON object",
                          "5: rejected: 'id' occurs twice in one object", "6: 6|B|H|S|0"));
  EXPECT_THAT(source.kept, ElementsAre(R"({ "x" : [] })", "7", R"({"id":1,"id":2})"));
  EXPECT_THAT(source.one(R"({"r":[{"id":1}],"b":"{"})"), HasSubstr("'$message.b' holds broken"));
}

TEST(EachRecord, FindsArraysAnywhere) {
  const std::string two = R"([{"id":1},{"id":2}])";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"[*]", two},
      {"$message", two},
      {"m[*]", with_m(two)},
      {"$message.m", with_m(in_string(two))},
      {"m.m", with_m(in_base64(gzipped(with_m(two))))},
      {"[1].m", "[0," + with_m(two) + "]"},
      {"[*].m", with_m(two)},
      {"[*].m", R"([{"m":[{"id":1}]},{"m":[{"id":2}]}])"},
      {"[*][*]", R"([[{"id":1}],[],[{"id":2}]])"},
      {"m[*].m", with_m(fmt::format("[{},{}]", with_m("[]"), in_string(with_m(two))))}};
  for (const auto& [each, message] : cases) {
    EXPECT_THAT(Envelopes(fmt::format(R"(each: "{}", key: id)", each)).read(message),
                ElementsAre("1: 1", "2: 2"))
        << each;
  }
  EXPECT_EQ(Envelopes(R"(each: "[*]", key: id)").one(R"({"id":1})"), "1");
  EXPECT_THAT(Envelopes("each: m, key: id").one("[" + with_m(two) + "]"),
              EndsWith("so begin `each` with [*]"));
}

TEST(EachRecord, AnOuterElementWithoutItsArrayRejectsOnlyItself) {
  Envelopes source(R"(each: "r[*].m", key: id)");
  EXPECT_THAT(source.read(R"({"r":[{"m":[{"id":1}]},{"m":"[{\"id\":9},"},{},{"m":[{"id":2}]}]})"),
              ElementsAre("1: 1", AllOf(StartsWith("2: rejected: no array"), HasSubstr("broken")),
                          StartsWith("3: rejected: no array"), "4: 2"));
  EXPECT_THAT(source.kept, ElementsAre(R"({"m":"[{\"id\":9},"})", "{}"));
  EXPECT_THAT(source.read(R"({"r":[{},{}]})"), ElementsAre(StartsWith("rejected: no array")));
  EXPECT_EQ(source.one(R"({"r":[{"m":[]}]})"), "filtered");
}

TEST(EachRecord, AMessageWithoutRecordsIsCountedOnce) {
  Envelopes source("each: m, key: id, where: {t: a, $message.k: K, $subject.1: s}");
  const Document usual{.subject = "s"};
  EXPECT_EQ(source.one(with_m("[]"), usual), "filtered");
  for (const std::string& message : {with_m("{}"), with_m("null"), std::string(R"({"k":"K"})")}) {
    EXPECT_EQ(source.one(message, usual),
              "rejected: no array at 'm', where `each` expects the records");
    EXPECT_THAT(source.kept, ElementsAre(message));
    EXPECT_EQ(source.one(message, {.subject = "other"}), "filtered");
  }
  EXPECT_EQ(source.one(R"({"k":"notice","m":"Hello"})", usual), "filtered");
  EXPECT_THAT(source.one(with_m(R"("[{},")"), usual), HasSubstr("; 'm' holds broken JSON"));
  EXPECT_THAT(source.one(R"({"k":"notice",)", usual), StartsWith("rejected: not valid JSON"));
}

TEST(EachRecord, AddsUpTheMessagesArraysOnce) {
  const std::string message = R"({"n":"N","r":)" + array_of(20'000, R"({"id":1,"p":2})") + "}";
  EXPECT_EQ(Envelopes(R"(each: r, key: id, fields: {t: "$message.r[*].p", x: "$message.r[*].x"})")
                .read(message)
                .back(),
            "20000: 1|40000|~");
  Envelopes products(
      R"(each: r, key: id, fields: {t: {product: ["$message.r[*].p", "$message.r[*].id"]}})");
  EXPECT_THAT(products.read(R"({"r":[{"id":1,"p":2},{"id":3,"p":4}]})"),
              ElementsAre("1: 1|14", "2: 3|14"));
  EXPECT_THAT(products.one(message), HasSubstr("more than 32 MiB"));
  EXPECT_EQ(Envelopes(R"(each: r, key: id, fields: {t: {path: "$message.l[*].p", default: 5}})")
                .one(R"({"r":[{"id":1}],"l":[{"p":2},{}]})"),
            "1: 1|7");
  EXPECT_EQ(Envelopes("key: $message.n, fields: {n: n}").one(message), "N|N");
}

TEST(EachRecord, WhatAMessageExpandsToIsBounded) {
  Envelopes source("each: r, key: i, fields: {n: $message.n}");
  const auto batch = [](std::size_t records, std::size_t note_bytes) {
    return fmt::format(R"({{"n":"{}","r":{}}})", std::string(note_bytes, 'n'),
                       array_of(records, R"({"i":1})"));
  };
  EXPECT_EQ(source.read(batch(kMaxRecordsInMessage, 1)).back(), "100000: 1|n");
  EXPECT_THAT(source.one(batch(kMaxRecordsInMessage + 1, 1)),
              StartsWith("rejected: the message holds more than 100000 records"));
  EXPECT_THAT(source.one(batch(kMaxRecordsInMessage, 1024)),
              StartsWith("rejected: 100000 records that each take 1024 bytes"));
}

TEST(EachRecord, ReadsOneRecordAgain) {
  const std::string message = with_m(R"([{"id":1},{"id":2},{"id":3}])");
  Envelopes source("each: m, key: id, fields: {k: $message.k}");
  EXPECT_EQ(source.one(message, {.only_record = 2}), "2: 2|K");
  EXPECT_THAT(source.one(message, {.only_record = 4}), HasSubstr("finds no record 4"));
  const Document excerpt{.is_excerpt = true, .only_record = 2};
  EXPECT_THAT(source.one(R"({"id":2})", excerpt), EndsWith("the rule reads $message"));
  EXPECT_EQ(Envelopes("each: m, key: id").one(R"({"id":2})", excerpt), "2: 2");
  EXPECT_THAT(Envelopes("key: k").one(message, {.only_record = 2}), HasSubstr("no `each`"));
  const RulePtr rule = rule_with_source("each: m, key: id");
  EXPECT_EQ(copy_record(rule->sources[0], gzipped(message), 3).value().json, R"({"id":3})");
  EXPECT_FALSE(copy_record(rule->sources[0], message, 4));
}

TEST(EachRecord, ReasonsNameTheSetting) {
  EXPECT_THAT(Envelopes("key: id").one(R"([{"id":1}])"), EndsWith(R"(set `each: "[*]"`)"));
  for (const char* empty : {"", " \r\n", "null", "\xEF\xBB\xBF null\n"}) {
    for (const std::string each : {"", ", each: r"}) {
      EXPECT_THAT(Envelopes("key: id" + each).one(empty),
                  AllOf(StartsWith("rejected"), EndsWith("`empty: filter`")));
      EXPECT_EQ(Envelopes("key: id, empty: filter" + each).one(empty), "filtered");
    }
  }
  EXPECT_THAT(Envelopes("key: id, empty: filter").one("{}"), StartsWith("rejected: no key"));
}

TEST(EachRecord, SettingsAreCheckedAndStored) {
  const Source stored =
      compile_definition(rule_with_source(R"(key: k, each: "a[*].b", empty: filter)")->definition)
          ->sources[0];
  EXPECT_EQ(stored.each, "a[*].b");
  EXPECT_TRUE(stored.filters_empty);
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {"each: $header.a", "holds no array"},
      {"each: r, format: csv", "every row of CSV"},
      {"empty: skip", "filter"},
      {"id: $message", "$message needs a path"}};
  for (const auto& mistake : mistakes) {
    EXPECT_THAT([&] { rule_with_source("key: k, " + mistake.first); },
                ThrowsMessage<Error>(HasSubstr(mistake.second)));
  }
}

TEST(Aggregates, GiveTheirRecordsAndAreCheckedByTheirSum) {
  const auto field = [](char tag, const std::string& bytes) {
    return std::string{tag, static_cast<char>(bytes.size())} + bytes;
  };
  const auto record = [&](const std::string& data) {
    return field(0x1a, std::string("\x08\0", 2) + field(0x1a, data));
  };
  const std::string message = field(0x0a, "partition") + record(R"({"k":"A"})") +
                              record("no JSON") + record(gzipped(R"({"k":"B"})"));
  const std::string aggregate =
      "\xF3\x89\x9A\xC2" + message + run({"openssl", "md5", "-binary"}, {.input = message}).out;
  Envelopes wrapped("key: k, each: 'Records[*].kinesis.data'");
  const auto event = [](const std::string& data) {
    return R"({"kinesis":{"data":)" + in_base64(data) + "}}";
  };
  EXPECT_THAT(
      wrapped.read(R"({"Records":[)" + event(aggregate) + "," + event(R"({"k":"C"})") + "]}"),
      ElementsAre(StartsWith("1: A"), StartsWith("2: rejected"), StartsWith("3: B"),
                  StartsWith("4: C")));
  EXPECT_THAT(wrapped.one(R"({"Records":[)" + event(aggregate + "!") + "]}"), HasSubstr("damaged"));
}

}  // namespace
}  // namespace recon::test
