-- The standard workload as upserts, 1,000 events a transaction, then one scan for breaks.
-- It needs the table feed (n, body): the events as text, numbered in the order of their times.
CREATE TABLE keys (key text COLLATE "C" PRIMARY KEY, first_ts bigint, seen int, amount numeric, currency text, differs boolean)
  WITH (fillfactor = 70);  -- leaves room for updates in place

CREATE PROCEDURE consume() LANGUAGE plpgsql AS $$
BEGIN
  FOR batch IN 0 .. (SELECT max(n) FROM feed) / 1000 LOOP
    WITH docs AS MATERIALIZED (SELECT body::jsonb AS doc FROM feed WHERE n >= batch * 1000 AND n < batch * 1000 + 1000),
    events AS (
      SELECT coalesce(doc->>'order_id', doc->'order'->>'id', doc->>'reference') AS key, (doc->>'ts')::bigint AS ts,
             CASE doc->>'type' WHEN 'order.created' THEN 1 WHEN 'payment.captured' THEN 2 ELSE 4 END AS source,
             coalesce(doc->>'total', doc->>'amount', doc->>'credit')::numeric AS amount, doc->>'currency' AS currency
      FROM docs)
    INSERT INTO keys AS k
    SELECT key, min(ts), bit_or(source), min(amount), min(currency), min(amount) <> max(amount) OR min(currency) <> max(currency)
    FROM events GROUP BY key
    ON CONFLICT (key) DO UPDATE SET seen = k.seen | excluded.seen,
      differs = k.differs OR excluded.differs OR k.amount <> excluded.amount OR k.currency <> excluded.currency;
    COMMIT;
  END LOOP;
END $$;

CALL consume();
SELECT CASE WHEN seen <> 7 THEN 'missing' WHEN differs THEN 'mismatched' ELSE 'matched' END AS status, count(*)
FROM keys GROUP BY status ORDER BY status;
