# Settings that no example uses, for the fuzz targets to start from.
reconciliations:
  samples:
    within: 1m
    sources:
      detected:
        key: Ref
        time: Date
        fields: {amount: Amount, at: Date}
      stated:
        key: Ref
        format: csv
        separator: ";"
        decimal_mark: ","
        time_format: day_first
        timezone: Europe/Berlin
        fields: {amount: Amount, at: Date}
      patterned:
        key: c
        columns: [c, a, d]
        time_format: "%d/%m/%y %I:%M %p"
        fields: {amount: a, at: d}
      refined:
        key: {path: ref, case: upper, strip_prefix: x, regex: 'INV-(\d+)'}
        id: {first: [shop, $subject.2], default: main}
        expect: latest
        delta: true
        order_by: at
        where: {total: {above: 0, max: 1000000}, at: {min: 2020-01-01}, side: {not: {prefix: T}}}
        deleted: {gone: {exists: true}}
        fields:
          amount: {sum: [{path: total, minor_units: currency}, {path: fee, base64_decimal: 2}, tip]}
          lines: {product: ["lines[*].price", "lines[*].count"]}
          side: {path: side, map: {BUY: SELL}}
      checked:
        key: ref
        json_schema:
          required: [ref]
          $defs: {line: {properties: {price: {multipleOf: 0.01, minimum: 0}, parts: {items: {$ref: "#/$defs/line"}}}}}
          properties:
            ref: {type: string, pattern: "^x", maxLength: 20}
            at: {format: date-time}
            lines: {uniqueItems: true, items: {$ref: "#/$defs/line"}, contains: {required: [count]}}
            side: {oneOf: [{const: BUY}, {enum: [SELL, null]}]}
          patternProperties: {"^t": {not: {type: array}}}
      protobuf:
        key: ref
        format: protobuf
        schema:
          text: |
            syntax = "proto3";
            import "google/protobuf/duration.proto";
            import "google/protobuf/struct.proto";
            import "google/protobuf/wrappers.proto";
            message All {
              enum Side { BUY = 0; SELL = 1; }
              string ref = 1; repeated All inner = 2; map<sint64, bytes> named = 3;
              oneof one { double real = 4; Side side = 5; } repeated fixed32 packed = 6;
              google.protobuf.Struct free = 7; google.protobuf.Duration span = 8;
              google.protobuf.FloatValue wrapped = 9;
            }
        fields: {all: inner}
      avro:
        key: ref
        format: avro
        schema:
          text: |
            {"type": "record", "name": "All", "fields": [
              {"name": "ref", "type": "string"},
              {"name": "inner", "type": {"type": "array", "items": ["null", "All", "double", "float",
                "boolean", "bytes", {"type": "map", "values": "null"},
                {"type": "int", "logicalType": "date"},
                {"type": "long", "logicalType": "timestamp-micros"},
                {"type": "enum", "name": "Side", "symbols": ["BUY", "SELL"]},
                {"type": "fixed", "name": "Sum", "size": 17, "logicalType": "decimal",
                 "precision": 38, "scale": 9}]}}]}
        fields: {all: inner}
    compare:
      amount: {type: decimal}
      at: {type: time}
    actions:
      - name: page
        after: 1h
        webhook: {url: "https://pager.example/{{key}}", body: '{"text": "{{key}} is {{status}}"}'}
