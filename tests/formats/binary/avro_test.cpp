#include <nlohmann/json.hpp>
#include <random>

#include "formats/binary/avro_container.h"
#include "tests/formats/binary/binary_fixture.h"

namespace recon::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const std::string kFirst = R"({"type": "record", "name": "Pay", "namespace": "shop", "fields": [
  {"name": "id", "type": "string", "doc": "Of the order"}, {"name": "cents", "type": "long"}]})";
const std::string kSecond = R"({"type": "record", "name": "shop.Pay", "fields": [
  {"name": "id", "type": "string"}, {"name": "cents", "type": "long"},
  {"name": "note", "type": ["null", "string"]}]})";
const std::string kOne = "[{'id': 'A', 'cents': 5, 'note': 'x'}]";
const std::string kOneOfFirst = "[{'id': 'A', 'cents': 5}]";
const std::string kJson = R"({"id":"A","cents":5})";

class Avro : public BinaryFixture {
 protected:
  Avro() {
    folder.write("first.avsc", kFirst);
    folder.write("second.avsc", kSecond);
  }

  static std::vector<std::string> written(const std::string& schema, const std::string& form,
                                          const std::string& records) {
    const RunResult result =
        run({source_dir() / "tests/formats/write_avro.py", schema, form}, {.input = records});
    EXPECT_EQ(result.status, 0) << result.err;
    std::vector<std::string> all = absl::StrSplit(result.out, '\n', absl::SkipEmpty());
    for (std::string& each : all) each = from_hex(each);
    return all;
  }

  Source source_of(const std::string& schema) {
    folder.write("own.avsc", schema);
    return source_with("key: $subject, format: avro, schema: own.avsc");
  }
};

TEST_F(Avro, ReadsEveryTypeAsApacheWritesIt) {
  const std::string schema = R"({"type": "record", "name": "All", "namespace": "a.b", "fields": [
    {"name": "plain", "type": {"type": "array", "items":
      ["null", "double", "long", "boolean", "string", "bytes"]}},
    {"name": "f", "type": "float"}, {"name": "i", "type": "int"},
    {"name": "state", "type": {"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]}},
    {"name": "by", "type": {"type": "map", "values": "State"}},
    {"name": "sums", "type": {"type": "array", "items":
      {"type": "bytes", "logicalType": "decimal", "precision": 38, "scale": 2}}},
    {"name": "fixed", "type": {"type": "fixed", "name": "c.Sum", "size": 12,
      "logicalType": "decimal", "precision": 20, "scale": 3}},
    {"name": "ms", "type": {"type": "long", "logicalType": "timestamp-millis"}},
    {"name": "us", "type": {"type": "long", "logicalType": "timestamp-micros"}},
    {"name": "ns", "type": {"type": "long", "logicalType": "timestamp-nanos"}},
    {"name": "local", "type": {"type": "long", "logicalType": "local-timestamp-millis"}},
    {"name": "day", "type": {"type": "int", "logicalType": "date"}},
    {"name": "uuid", "type": {"type": "fixed", "name": "U", "size": 16, "logicalType": "uuid"}},
    {"name": "node", "type": {"type": "record", "name": "Node", "fields": [
      {"name": "next", "type": ["null", "a.b.Node"]}]}}]})";
  const auto datums = written(schema, "datums", R"([{
    'plain': [None, True, -9223372036854775808, 19.99, 'é"', b'\xffa'], 'f': 0.1, 'i': -7,
    'state': 'PAID', 'by': {'x': 'NEW'},
    'sums': [D('0.00'), D('-0.05'), D('1.28'), D('-2.56'), D('123456789012345678901234567890.12')],
    'fixed': D('-12.500'), 'ms': at('2026-01-01T10:00:00.120+00:00'),
    'us': at('1969-12-31T23:59:59.999999+00:00'), 'ns': 1767261600000000001, 'local': 86400000,
    'day': date(2026, 2, 3), 'uuid': bytes(range(16)), 'node': {'next': {'next': None}}}])");
  EXPECT_EQ(read(*source_of(schema).schema, datums.at(0)),
            R"({"plain":[null,true,-9223372036854775808,19.99,"é\"","/2E="],"f":0.1,"i":-7,)"
            R"("state":"PAID","by":{"x":"NEW"},)"
            R"("sums":[0.00,-0.05,1.28,-2.56,123456789012345678901234567890.12],"fixed":-12.500,)"
            R"("ms":"2026-01-01T10:00:00.120Z","us":"1969-12-31T23:59:59.999999Z",)"
            R"("ns":"2026-01-01T10:00:00.000000001Z","local":"1970-01-02T00:00:00",)"
            R"("day":"2026-02-03","uuid":"00010203-0405-0607-0809-0a0b0c0d0e0f",)"
            R"("node":{"next":{"next":null}}})");
  ByteCursor in(datums.at(0));
  EXPECT_EQ(AvroCodec(schema).take(in), datums.at(0));
}

TEST_F(Avro, NeverGuessesAtAnotherSchema) {
  const std::string old = written(kFirst, "datums", kOneOfFirst).at(0);
  const std::string longer = written(kSecond, "datums", kOne).at(0);
  const std::string single = written(kSecond, "single", kOne).at(0);
  const std::string full = R"({"id":"A","cents":5,"note":"x"})";
  const std::string plain = "schema: first.avsc";
  const std::string lenient = plain + ", extra_bytes: ignore";
  const std::string registry = "registry: {7: first.avsc, 300: second.avsc}";
  const std::vector<std::array<std::string, 3>> cases = {
      {"registry: {7: first.avsc}", from_hex("0000000007") + longer, "3 bytes follow"},
      {"registry: {7: first.avsc}", single, "a single object whose schema the rule lacks"},
      {registry, from_hex("000000012c") + longer, full},
      {registry, from_hex("000000012d") + longer, "set registry to the registry's URL"},
      {plain, old, kJson},
      {plain, longer, "3 bytes follow the record; set schema to the producer's, or `extra_bytes"},
      {plain, from_hex("0000000007") + old, "replace schema with `registry: {7: FILE}`"},
      {plain, single, "single object of another schema"},
      {lenient, longer, kJson},
      {lenient, from_hex("0000000007") + old, "registry's framing"},
      {"schema: second.avsc", old, "shop.Pay.note: the bytes end too soon"},
      {"schema: second.avsc", single, full},
      {registry, from_hex("0000000007") + old, kJson},
      {registry, from_hex("000000012c") + longer, full},
      {registry, from_hex("0000000007") + longer, "3 bytes follow"},
      {registry, from_hex("0000000008") + old, "add `registry: {8: FILE}`"},
      {registry, longer, "does not begin with a zero byte"},
      {registry, single, full},
      {"registry: {7: first.avsc}", single, "whose schema the rule lacks"}};
  for (const auto& [settings, message, result] : cases) {
    const Source source = source_with("key: id, format: avro, " + settings);
    EXPECT_THAT(read(*source.schema, message), HasSubstr(result)) << settings;
  }
}

TEST_F(Avro, DoesNotTakeSoundDatumsForFramedOnes) {
  folder.write("zeros.avsc", R"({"type": "record", "name": "Z", "fields": [
    {"name": "a", "type": "long"}, {"name": "b", "type": "long"}, {"name": "id", "type": "string"}]})");
  const Source source =
      source_with("key: id, format: avro, schema: zeros.avsc, extra_bytes: ignore");
  // From the sixth byte on, these read as 24, 24 and a string, with or without bytes left over.
  const std::string id = "00000" + std::string(31, 'a');
  for (std::size_t added = 0; added < 12; ++added) {
    EXPECT_EQ(read(*source.schema, from_hex("000048") + id + std::string(added, 'x')),
              R"({"a":0,"b":0,"id":")" + id + "\"}");
  }
  EXPECT_EQ(read(*source.schema, from_hex("c30100024102")), R"({"a":-98,"b":0,"id":"A"})");
}

TEST_F(Avro, ADeltaLeavesOutItsNulls) {
  const std::string schema = R"({"type": "record", "name": "D", "fields": [
    {"name": "a", "type": ["null", "long"]}, {"name": "id", "type": "string"},
    {"name": "all", "type": {"type": "array", "items": {"type": "record", "name": "L", "fields": [
      {"name": "n", "type": ["null", "long"]}]}}}]})";
  folder.write("d.avsc", schema);
  const std::string records = "[{'a': None, 'id': ':null', 'all': [{'n': None}, {'n': 0}]}]";
  const std::string datum = written(schema, "datums", records).at(0);
  const std::string container = written(schema, "null", records).at(0);
  const std::vector<std::array<std::string, 2>> cases = {
      {"", R"({"id":":null","all":[{"n":null},{"n":0}]})"},
      {", each: all", R"({"id":":null","all":[{},{"n":0}]})"},
      {", deleted: {a: 'null'}", R"({"a":null,"id":":null","all":[{"n":null},{"n":0}]})"}};
  for (const auto& [more, json] : cases) {
    const std::string delta = "key: $subject, expect: latest, delta: true" + more;
    const Source source = source_with(delta + ", format: avro, schema: d.avsc");
    EXPECT_EQ(read(*source.schema, datum), json);
    EXPECT_EQ(read(*source.schema, container), json);
    EXPECT_THAT(read_all(source_with(delta), container), ElementsAre(json));
  }
}

TEST_F(Avro, StoresWhatItDoesNotRead) {
  const AvroCodec codec(
      R"({"type": "record", "name": "a.R", "aliases": ["Q"], "doc": "x", "fields": [
    {"name": "n", "default": "\u00ff", "aliases": ["m"], "doc": "x",
     "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
    {"name": "s", "type": {"type": "string", "logicalType": "varchar", "maxLength": 4}}]})");
  EXPECT_EQ(
      codec.stored(),
      R"({"name":"a.R","type":"record","fields":[{"name":"n","type":{"type":"bytes",)"
      R"("logicalType":"decimal","precision":9,"scale":2},"aliases":["m"],"default":"\u00ff"},)"
      R"({"name":"s","type":{"type":"string","logicalType":"varchar","maxLength":4}}],)"
      R"("aliases":["Q"]})");
  EXPECT_EQ(read(*source_of(codec.stored()).schema, from_hex("020500")), R"({"n":0.05,"s":""})");
  EXPECT_THROW(AvroCodec(R"({"type": "int", "default": )" + std::string(100'000, '[') +
                         std::string(100'000, ']') + "}"),
               Error);
}

TEST_F(Avro, ApacheTakesTheStoredSchema) {
  const AvroCodec codec(R"({"type": "record", "name": "R", "fields": [
    {"name": "n", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
    {"name": "in", "type": {"type": "record", "name": "a.E", "fields": [{"name": "e", "type":
      {"type": "enum", "name": "E", "namespace": "", "symbols": ["X"]}}]}}]})");
  EXPECT_EQ(AvroCodec(codec.stored()).stored(), codec.stored());
  EXPECT_THAT(codec.stored(), HasSubstr(R"({"name":"E","namespace":"","type":"enum")"));
  const AvroCodec flat(R"({"type": "record", "name": "R", "fields": [
    {"name": "n", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}}]})");
  EXPECT_THAT(written(flat.stored(), "datums", "[{'n': D('0.05')}]"),
              ElementsAre(from_hex("0205")));
}

TEST_F(Avro, RefusesWhatIsOnlyClaimed) {
  const std::string node =
      R"({"type": "record", "name": "N", "fields": [{"name": "n", "type": ["null", "N"]}]})";
  const std::string endless =
      R"({"type": "record", "name": "N", "fields": [{"name": "n", "type": "N"}]})";
  const std::string huge = from_hex("feffffffffffffff7f00");
  const std::vector<std::array<std::string, 3>> cases = {
      {R"({"type": "array", "items": "null"})", huge, "it claims 4611686018427387903 items"},
      {R"({"type": "map", "values": "null"})", huge, "it claims"},
      {R"({"type": "array", "items": "int"})", from_hex("0304020400"), "[1,2]"},
      {R"("string")", huge, "cut short"},
      {R"("string")", "\x01", "a length is -1"},
      {R"("string")", "\x02\xff", "not UTF-8"},
      {R"("boolean")", "\x02", "a boolean is 2"},
      {R"("int")", from_hex("8080808010"), "does not fit the schema's 32 bits"},
      {R"("long")", std::string(11, '\xff'), "more than 64 bits"},
      {node, "\x04", "no branch 2"},
      {node, std::string(100'000, '\x02'), "nested more than 100 deep"},
      {endless, "\x02", "nested more than 100 deep"}};
  for (const auto& [schema, message, result] : cases) {
    EXPECT_THAT(read(*source_of(schema).schema, message), HasSubstr(result)) << schema;
  }
}

TEST_F(Avro, BoundsTheWorkOfAContainersOwnSchema) {
  std::string fields = R"({"name": "n", "type": "int"})";
  for (int i = 0; i < 5000; ++i)
    fields += R"(, {"type": "null", "name": "n)" + std::to_string(i) + "\"}";
  const AvroCodec wide(R"({"type": "array", "items": {"type": "record", "name": "R", "fields": [)" +
                       fields + "]}}");
  std::string record;
  append_varint(record, 2'000'000);
  std::string message;
  AvroContainer::wrap(wide, record.append(1'000'001, '\0'), message);
  EXPECT_THAT(read(*source_with("key: id, format: avro").schema, message),
              HasSubstr("a record has more than 16777216 values"));
}

TEST_F(Avro, ReadsContainersOfEachCodecWithoutAnySetting) {
  const Source source = source_with("key: id");
  const std::string records = "[{'id': 'A', 'cents': n} for n in (3, 4, 5)]";
  for (const std::string codec : {"null", "deflate", "snappy", "zstandard"}) {
    std::string file = written(kFirst, codec, records).at(0);
    EXPECT_THAT(read_all(source, file),
                ElementsAre(R"({"id":"A","cents":3})", R"({"id":"A","cents":4})", kJson));
    EXPECT_THAT(read_all(source, file.substr(0, file.size() - 1)),
                ElementsAre(HasSubstr("error: the Avro container cannot be read past record 2")));
    EXPECT_EQ(read(*source_with("key: id, format: avro").schema, file),
              R"([{"id":"A","cents":3},{"id":"A","cents":4},)" + kJson + "]");
    if (codec != "snappy") continue;
    file[file.size() - 17] ^= 1;
    EXPECT_THAT(read_all(source, file), ElementsAre(HasSubstr("fails its checksum")));
    EXPECT_THAT(read_all(source_with("key: ID"), file), ElementsAre(HasSubstr("are id, cents")));
  }
  EXPECT_THAT(read_all(source, written(kFirst, "bzip2", records).at(0)),
              ElementsAre(HasSubstr("codec \"bzip2\" cannot be read")));
}

TEST_F(Avro, SendsAContainersRecordsAsTheSourceReadsThem) {
  const std::string file = written(kFirst, "deflate", kOneOfFirst).at(0);
  const std::vector<std::array<std::string, 2>> cases = {
      {"schema: first.avsc", from_hex("02410a")},
      {"registry: {3: second.avsc, 7: first.avsc}", from_hex("000000000702410a")},
      {"schema: second.avsc", "Obj\x01"},
      {"", "Obj\x01"}};
  for (const auto& [settings, start] : cases) {
    const Source source = source_with("key: id, format: avro, " + settings);
    EXPECT_THAT(read_all(source, file), ElementsAre(kJson));
    ASSERT_THAT(messages, ElementsAre(testing::StartsWith(start))) << settings;
    EXPECT_EQ(read(*source.schema, messages[0]), kJson);
  }
}

TEST_F(Avro, ReadsFilesOfDatumsAndLeavesTextAlone) {
  const Source source = source_of(kFirst);
  EXPECT_THAT(read_all(source, from_hex("02410a02410a")), ElementsAre(kJson, kJson));
  EXPECT_THAT(read_all(source, from_hex("02410a0241")), ElementsAre(HasSubstr("record 2")));
  EXPECT_THAT(read_all(source, "id,cents\nA,5\n"), ElementsAre("text"));
}

TEST_F(Avro, NamesMistakesInTheRule) {
  const std::vector<std::array<std::string, 2>> cases = {
      {"key: id, schema: first.avsc, registry: {1: first.avsc}", "cannot be told from"},
      {"key: id, registry: {x: first.avsc}", "a whole number"},
      {"key: id, schema: first.avsc, message: Pay", "needs format: protobuf"},
      {"key: id, schema: {text: '{'}", "not JSON"},
      {"key: id, schema: {text: '[\"Pay\"]'}", "the type \"Pay\" is not defined"},
      {"key: id, schema: {text: '" + std::string(9000, '[') + std::string(9000, ']') + "'}",
       "nested too deeply"},
      {"key: note, schema: first.avsc", "has no field \"note\"; its fields are id, cents"},
      {"key: id, each: '[*]', schema: first.avsc", "no mistake"},
      {"key: id, unknown_schema: newest", "does not guess"},
      {"key: $message.id, each: '[*].lines'", "container of several records has no"},
      {"key: n, each: '[*].all', schema: {text: '"
       R"({"type": "record", "name": "R", "fields": [)"
       R"({"name": "all", "type": {"type": "array", "items": "string"}}]}'})",
       "no mistake"},
      {"key: cents.x, schema: first.avsc", "cents has no fields"},
      {"key: note.inner, registry: {1: first.avsc, 2: second.avsc}", "no mistake"}};
  for (const auto& [settings, mistake] : cases) {
    EXPECT_THAT(mistake_in("format: avro, " + settings), HasSubstr(mistake));
  }
}

using BinaryExamples = BinaryFixture;

TEST_F(BinaryExamples, DamagedMessagesGiveValidJsonOrAReason) {
  std::mt19937 random(7);
  for (const std::string file : {"avro/payments.avro", "protobuf/orders.bin"}) {
    const auto path = source_dir() / "examples" / file;
    const RulePtr rule = load_rule_file(path.parent_path() / "recon.yaml", RuleUse::kServe).front();
    const Source& source = rule->sources.at(index_of(rule->sources, path.stem().string()).value());
    ASSERT_THAT(read_all(source, read_file(path)), testing::Each(testing::StartsWith("{")));
    std::array<int, 2> counts{};
    for (int i = 0; i < 4000; ++i) {
      std::string message = messages.at(random() % messages.size());
      const std::size_t at = random() % message.size();
      const std::size_t removed = random() % 2;
      message.replace(at, removed, 1, static_cast<char>(random()));
      std::string json;
      std::string problem;
      const bool is_read = source.schema->to_json(message, json, problem);
      ++counts.at(is_read ? 1 : 0);
      ASSERT_TRUE(is_read ? nlohmann::json::accept(json) : !problem.empty())
          << absl::BytesToHexString(message);
    }
    EXPECT_THAT(counts, testing::Each(testing::Gt(100)));
  }
}

}  // namespace
}  // namespace recon::test
