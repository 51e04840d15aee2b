reconciliations:
  shop:
    within: 2s
    shards: 4
    live: true
    sources:
      orders: {subject: shop.orders, key: id, fields: {amount: total}}
      payments: {subject: shop.payments, key: id, fields: {amount: paid}}
    compare: {amount: decimal}
    actions:
      - {name: fetch, after: 3s, if_missing: payments, repair: {subject: lookup.payments, attempts: 1}}
    notify:
      - name: desk
        statuses: [mismatched]
        webhook: {url: "${DESK_URL}", secret: "${DESK_SECRET}", attempts: 1}
