#!/usr/bin/python3
"""Writes Avro with Apache's own library, for binary_test.cpp.

usage: write_avro.py SCHEMA FORM, with a Python list of records on standard input. FORM is `datums`
or `single` for one line of hex a record, or the codec of a container.
"""
import datetime
import decimal
import io
import sys

import avro.datafile
import avro.io
import avro.schema


def fingerprint(text):
    start = total = 0xC15D213AA4D7A795
    for byte in text.encode():
        total ^= byte
        for _ in range(8):
            total = (total >> 1) ^ (start if total & 1 else 0)
    return total.to_bytes(8, "little")


def main(schema_text, form):
    schema = avro.schema.parse(schema_text)
    names = {"D": decimal.Decimal, "date": datetime.date, "at": datetime.datetime.fromisoformat}
    records = eval(sys.stdin.read(), names)
    out = io.BytesIO()
    if form in ("datums", "single"):
        for record in records:
            out = io.BytesIO()
            if form == "single":
                out.write(b"\xc3\x01" + fingerprint(schema.canonical_form))
            avro.io.DatumWriter(schema).write(record, avro.io.BinaryEncoder(out))
            print(out.getvalue().hex())
        return
    writer = avro.datafile.DataFileWriter(out, avro.io.DatumWriter(), schema, codec=form)
    for number, record in enumerate(records):
        writer.append(record)
        if number % 2 == 1:
            writer.sync()
    writer.flush()
    print(out.getvalue().hex())


if __name__ == "__main__":
    main(*sys.argv[1:])
